package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fsd/cmd/fsd/server"
	"fsd/config"
	"fsd/loop/local"
	"fsd/loop/store"
)

func init() { register("fsd", logsCommand) }

func logsCommand(a *app) *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs [OWNER/NAME[#ISSUE]]",
		Short: "Print what the agents and tests said",
		Long: `Print what the agents and tests said in this folder's last ` + "`fsd dev`" + `.

If there was none, or you name a repository, print the tasks that ` + "`fsd serve`" + `
is running, else its latest. With an issue's number, print that task.`,
		Example: "  fsd logs -f\n  fsd logs acme/site#12",
		Args:    takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			root, dirs, err := a.project()
			if err != nil {
				return err
			}
			place := local.Locate(config.Machine{}, root, dirs) // logs are in the work tree, so no setting matters
			if len(args) == 0 && len(place.Logs()) > 0 {
				return printLogs(ctx, out, place, follow)
			}
			repo, issue, _ := strings.Cut(strings.Join(args, ""), "#")
			if len(args) > 0 && !strings.Contains(repo, "/") {
				return usageError{errors.New("name a repository as OWNER/NAME, or a task as OWNER/NAME#ISSUE")}
			}
			err = a.withDatabase(ctx, func(_ config.Machine, db *store.Store) error {
				return (&server.Tail{Store: db, Out: out, Repo: repo, Issue: issue}).Print(ctx, follow)
			})
			switch {
			case !errors.Is(err, errNoDatabase) || len(args) > 0:
				return err
			case follow:
				return printLogs(ctx, out, place, follow)
			}
			return errors.New("there is no log here yet; `fsd dev` writes one")
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing what is added, and later runs")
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
