package main

import (
	"github.com/spf13/cobra"

	"fsd/loop/interview/desk"
)

func init() { register("fsd", interviewCommand) }

func interviewCommand(a *app) *cobra.Command {
	var more, yes bool
	cmd := &cobra.Command{
		Use:   "interview",
		Short: "Answer experts' questions about the brief, to get the requirements",
		Long: `Seven experts ask one short question at a time about BRIEF.md and the code.
Each answer is saved in QUESTIONS.md at once, and a restart goes on at the same
question. "skip" passes over one, and "done" ends in REQUIREMENTS.md.

With no terminal, the answers are read from standard input, one a line.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.atDesk(cmd.Context(), yes, func(d *desk.Desk) error { return d.Interview(cmd.Context(), more) })
		},
	}
	cmd.Flags().BoolVar(&more, "more", false, "ask more questions after a complete interview")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "replace existing requirements without asking")
	return cmd
}
