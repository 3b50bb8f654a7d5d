package main

import (
	"strings"

	"github.com/spf13/cobra"

	"fsd/loop/interview/desk"
)

func init() { register("fsd", planCommand) }

func planCommand(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "plan [REQUEST]",
		Short: "Revise the plan in conversation",
		Long: `Say what should change in the plan, or ask about it. You see each change before
it is saved, and done tasks stay done. With a REQUEST there is one turn.

With no terminal, the requests are read from standard input, one a line.`,
		Example:           `  fsd plan "split the import task, and do CSV first"`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, _, err := a.findPlan(); err != nil {
				return err
			}
			return a.atDesk(cmd.Context(), yes, func(d *desk.Desk) error { return d.Discuss(cmd.Context(), strings.Join(args, " ")) })
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "save each change without asking")
	return cmd
}
