package main

import (
	"strings"

	"github.com/spf13/cobra"
)

func init() { register("fsd", initCommand) }

func initCommand(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "init [BRIEF]",
		Short: "Start a project: write its brief and its settings",
		Long: `Write BRIEF.md, and .github/fsd.yml with the project's test command. Files that
exist stay as they are. In a new folder it offers to make a git repository, and
to commit those two files.`,
		Example:           `  fsd init "A command that converts CSV to JSON, in Go"`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := a.documents()
			if err != nil {
				return err
			}
			return files.Init(cmd.Context(), person(), strings.Join(args, " "), yes)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "ask nothing, and make the repository and its first commit if there are none")
	return cmd
}
