package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"fsd/config"
)

func init() {
	register("fsd", configCommand)
	register("fsd config", configShowCommand)
	register("fsd config", configResetCommand)
}

func configCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "config",
		Short: "Show or change this machine's settings",
		RunE:  configShowCommand(a).RunE,
	}
}

func configShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "show",
		Short: "Show each setting and where it comes from, with secrets hidden",
		RunE: func(cmd *cobra.Command, _ []string) error {
			m, err := a.machine()
			if err != nil {
				return err
			}
			w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintf(w, "Settings: %s\nState:    %s\n\n", m.File, m.StateDir)
			for _, s := range m.Settings() {
				fmt.Fprintf(w, "%s\t%s\t%s\n", printable(s.Path), printable(s.Value), s.Source)
			}
			for _, note := range m.Notes {
				fmt.Fprintf(w, "\n%s\n", note)
			}
			return w.Flush()
		},
	}
}

func configResetCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:   "reset",
		Short: "Go back to the default settings, keeping the old file beside them",
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, _, err := config.Paths()
			if err != nil {
				return err
			}
			if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
				fmt.Fprintln(cmd.OutOrStdout(), "The settings are the defaults already.")
				return nil
			}
			// The file may hold the only copy of a secret, so no earlier one is overwritten.
			kept := file + ".old"
			for n := 2; ; n++ {
				if _, err := os.Lstat(kept); err != nil {
					break
				}
				kept = fmt.Sprintf("%s.old%d", file, n)
			}
			if err := os.Rename(file, kept); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The settings are the defaults again. The old ones are in %s.\n", kept)
			return nil
		},
	}
}
