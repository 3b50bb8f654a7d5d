package main

import (
	"math"
	"strings"

	"github.com/spf13/cobra"

	"fsd/config"
)

func init() {
	register("fsd config", configSetCommand)
	register("fsd config", configUnsetCommand)
}

func configSetCommand(*app) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "set SETTING VALUE...",
		Short:             "Change one setting; several values make a list",
		Example:           "  fsd config set budget.day 20\n  fsd config set skills css commits",
		Args:              takes(2, math.MaxInt),
		ValidArgsFunction: completeSetting,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 2 {
				return changeSetting(args[0], args[1])
			}
			return changeSetting(args[0], args[1:])
		},
	}
	cmd.Flags().SetInterspersed(false) // a value may start with a hyphen
	return cmd
}

func configUnsetCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:               "unset SETTING",
		Short:             "Go back to one setting's default",
		Args:              takes(1, 1),
		ValidArgsFunction: completeSetting,
		RunE:              func(_ *cobra.Command, args []string) error { return changeSetting(args[0], nil) },
	}
}

func changeSetting(path string, value any) error {
	file, _, err := config.Paths()
	if err != nil {
		return err
	}
	return config.Set(file, path, value)
}

func completeSetting(_ *cobra.Command, args []string, typed string) (paths []string, _ cobra.ShellCompDirective) {
	for _, path := range config.Names() {
		if len(args) == 0 && strings.HasPrefix(path, typed) {
			paths = append(paths, path)
		}
	}
	return paths, cobra.ShellCompDirectiveNoFileComp
}
