package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"fsd/cmd/fsd/doctor"
	"fsd/cmd/fsd/server"
	"fsd/loop"
)

func init() { register("fsd", doctorCommand) }

func doctorCommand(a *app) *cobra.Command {
	var quick bool
	cmd := &cobra.Command{
		Use:   "doctor [OWNER/NAME...]",
		Short: "Try all that fsd depends on, and say how to fix what fails",
		Long: `Try all that fsd depends on, and say how to fix what fails.

It makes one small call to each engine, and runs the gate of each repository,
or of those that you name. It writes nothing to GitHub.`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, repos []string) error {
			m, err := a.machine()
			if err != nil {
				return err
			}
			mask := server.Masker(m)
			failures := doctor.Run(cmd.Context(), doctor.Options{Machine: m, Quick: quick, Repos: repos, Tell: func(f doctor.Finding) {
				for line := range strings.SplitSeq(mask(f.Text), "\n") {
					fmt.Fprintf(cmd.OutOrStdout(), "%-4s  %-12s  %s\n", f.Level, printable(f.Subject), printable(line))
					f.Level, f.Subject = "", strings.Repeat(" ", len(f.Subject))
				}
			}})
			if err := cmd.Context().Err(); err != nil || failures == 0 {
				return err
			}
			return errors.New(loop.Count(failures, "check") + " failed")
		},
	}
	cmd.Flags().BoolVar(&quick, "quick", false, "call no engine and run no gate")
	return cmd
}
