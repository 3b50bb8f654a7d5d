package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"fsd/config"
	"fsd/loop/local"
)

func init() { register("fsd", logsCommand) }

func logsCommand(a *app) *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs",
		Short: "Print the log of the last `fsd dev`",
		RunE: func(cmd *cobra.Command, _ []string) error {
			root, dirs, err := a.project()
			if err != nil {
				return err
			}
			place := local.Locate(config.Machine{}, root, dirs) // logs are in the work tree, so no setting matters
			if !follow && len(place.Logs()) == 0 {
				return errors.New("there is no log here yet; `fsd dev` writes one")
			}
			return printLogs(cmd.Context(), cmd.OutOrStdout(), place, follow)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing what is added, and later runs' logs")
	return cmd
}

// printLogs prints the newest log. To follow is to go on, through deleted logs and new ones, until ctx ends.
func printLogs(ctx context.Context, out io.Writer, place local.Place, follow bool) error {
	var file *os.File
	defer func() { file.Close() }()
	for {
		logs := place.Logs()
		if file != nil {
			if _, err := io.Copy(out, file); err != nil {
				return err
			}
		}
		if len(logs) > 0 && !isFile(file, logs[len(logs)-1]) {
			next, err := os.Open(logs[len(logs)-1])
			if err == nil {
				file.Close()
				file = next
				continue
			} else if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if !follow {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// isFile reports whether name is the file that is open, which may be none.
func isFile(file *os.File, name string) bool {
	open, errOpen := file.Stat()
	named, errNamed := os.Stat(name)
	return errOpen == nil && errNamed == nil && os.SameFile(open, named)
}
