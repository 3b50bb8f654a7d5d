package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"fsd/cmd/fsd/server"
	"fsd/config"
)

func init() { register("fsd", serveCommand) }

// defaultDrain is how long running work may take to finish after a signal.
const defaultDrain = time.Minute

var errNoApp = errors.New("there is no GitHub App yet; `fsd setup` registers one")

// serving is what the flags of `fsd serve` say.
type serving struct {
	server.Options
	json  bool
	level slog.Level
}

func serveCommand(a *app) *cobra.Command {
	var how serving
	var dryRun bool
	var format string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the GitHub App",
		Long: `Run the GitHub App.

A signal lets running work finish for a while, and a second stops fsd at once.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch how.json = format == "json"; {
			case !how.json && format != "text":
				return usageError{errors.New("--log-format must be text or json")}
			case how.WorkerOnly && how.FrontOnly:
				return usageError{errors.New("choose --worker-only or --front-only; with neither, fsd is both")}
			case how.Drain < 0:
				return usageError{errors.New("--drain must be a time such as 5m")}
			}
			m, err := a.machine()
			if err == nil && m.GitHub.AppID == 0 {
				if dryRun {
					return errNoApp
				}
				m, err = a.offerSetup(cmd)
			}
			if err != nil {
				return err
			}
			if dryRun {
				return rehearse(cmd, m)
			}
			return a.serve(cmd, m, how)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&dryRun, "dry-run", false, "print what fsd would do next, write nothing, and exit")
	flags.BoolVar(&how.WorkerOnly, "worker-only", false, "only run agents and tests, for a fleet")
	flags.BoolVar(&how.FrontOnly, "front-only", false, "only take webhooks and act on GitHub, for a fleet")
	flags.DurationVar(&how.Drain, "drain", defaultDrain, "how long running work may take to finish after a signal")
	flags.IntVar(&a.flags.Parallel, "parallel", 0, "how many tasks to work on at once (default 4)")
	flags.StringVar(&format, "log-format", "text", "the log's `format`: text or json")
	flags.TextVar(&how.level, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	return cmd
}

func (a *app) serve(cmd *cobra.Command, m config.Machine, how serving) error {
	ctx := cmd.Context()
	log := server.NewLog(cmd.ErrOrStderr(), m, how.json, how.level)
	slog.SetDefault(log) // for libraries that log on their own
	how.Machine, how.Reload, how.Log, how.Patient = m, a.machine, log, true
	s, err := server.Start(ctx, how.Options)
	if err != nil {
		if ctx.Err() != nil { // it was asked to stop, and has
			return nil
		}
		return err
	}
	for _, account := range s.Bot.Runner().Team().Accounts() {
		log.Info(account)
	}
	for _, note := range m.Notes {
		log.Warn(note)
	}
	if !s.Sandbox.Contained() {
		log.Warn("there is no sandbox, as the settings say: agents can reach all that you can")
	}
	console, _, _ := strings.Cut(s.ConsoleURL, "?")
	log.Info("serving", "app", s.Bot.Self().Slug, "version", version(), "sandbox", s.Sandbox.Kind(), "console", console, "link_file", server.LinkFile(m))
	if term.IsTerminal(int(os.Stdout.Fd())) { // anything else may be a log
		fmt.Fprintln(cmd.OutOrStdout(), "The console is at", s.ConsoleURL)
	}
	err = errors.Join(s.Run(ctx), s.Close())
	log.Info("stopped")
	return err
}

func rehearse(cmd *cobra.Command, m config.Machine) error {
	out, last := cmd.OutOrStdout(), "There is nothing to do."
	err := server.DryRun(cmd.Context(), m, func(what string) {
		fmt.Fprintln(out, printable(what))
		last = "That is what fsd would do next. Nothing was written, and no agent ran."
	})
	if err == nil {
		fmt.Fprintln(out, last)
	}
	return err
}
