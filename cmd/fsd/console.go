package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fsd/cmd/fsd/console"
	"fsd/loop/local"
)

func init() { register("fsd", consoleCommand) }

func consoleCommand(a *app) *cobra.Command {
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Watch and steer local projects in the browser",
		Long: `Watch and steer local projects in the browser.

It shows this repository and those that fsd has worked in before.
Nothing runs until you start it there.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.console(cmd, !noOpen) },
	}
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	return cmd
}

func (a *app) console(cmd *cobra.Command, browse bool) error {
	ctx := cmd.Context()
	machine, err := a.machine()
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	folders := console.NewFolders(ctx, a.machine, log)
	defer folders.Close()

	places, err := local.Known(machine)
	if err != nil {
		return err
	}
	if root, dirs, err := a.repository(); err == nil {
		places = append(places, local.Place{Root: root, Dirs: dirs})
	} else if a.workingDir != "" {
		return err
	}
	options := console.Options{Addr: machine.Console, AnyPort: true, Machine: a.machine, Log: log}
	for _, place := range places {
		if d, err := folders.Open(ctx, place.Root, place.Dirs); err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "fsd: %s is left out: %s\n", printable(place.Root), printable(err.Error()))
		} else if !slices.Contains(options.Drivers, d) {
			options.Drivers = append(options.Drivers, d)
		}
	}
	options.AddFolder = func(ctx context.Context, dir string) (console.Driver, error) {
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(dir+"/", "~/") {
			dir = filepath.Join(home, dir[1:])
		}
		root, dirs, err := (&app{workingDir: dir}).repository()
		if err != nil {
			return nil, err
		}
		return folders.Open(ctx, root, dirs)
	}
	server, err := console.Start(ctx, options)
	if err != nil {
		return err
	}
	defer server.Close()

	fmt.Fprintln(cmd.OutOrStdout(), "The console is at", server.URL())
	if browse {
		go openBrowser(server.OnceURL())
	}
	<-ctx.Done()
	return nil
}

// openBrowser does nothing where there is no desktop: the link has been printed.
func openBrowser(url string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	_ = exec.Command(opener, url).Run()
}
