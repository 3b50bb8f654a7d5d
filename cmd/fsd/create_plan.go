package main

import (
	"github.com/spf13/cobra"

	"fsd/loop/interview/desk"
)

func init() { register("fsd", createPlanCommand) }

func createPlanCommand(a *app) *cobra.Command {
	var from string
	var yes bool
	cmd := &cobra.Command{
		Use:     "create-plan",
		Aliases: []string{"plan-gen"},
		Short:   "Write the plan from the brief, answers, requirements and code",
		Long: `Write PLAN.md, and the design in CLAUDE-NOTES.md. A critic goes over the draft,
unless you give --fast. If there is a plan already, it keeps its ticks, and you
see the difference before it is replaced.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.atDesk(cmd.Context(), yes, func(d *desk.Desk) error {
				if cmd.Flags().Changed("from") {
					return d.Rewrite(cmd.Context(), from)
				}
				return d.CreatePlan(cmd.Context(), a.fast)
			})
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "rewrite the prose plan in this `file` as a checklist")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "replace an existing plan without asking")
	cobra.CheckErr(cmd.MarkFlagFilename("from", "md", "txt"))
	return cmd
}
