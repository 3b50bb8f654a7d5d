package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"fsd/cmd/fsd/demo"
	"fsd/cmd/fsd/terminal"
)

func init() { register("fsd", demoCommand) }

func demoCommand(a *app) *cobra.Command {
	var (
		manual, keepOpen bool
		dir              string
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch fsd at work, offline, or try it without a GitHub App",
		Long: `Watch fsd take a plan to merged pull requests, offline and in seconds.
GitHub, the people and the agent are stand-ins. The rest is real.

With --manual you play the people. It prints one line of JSON, with the address
of the stand-in GitHub and two users' tokens, and runs until interrupted.
With --repo or --agent-cmd it uses your own settings and agent, in a sandbox.`,
		Example: "  fsd demo\n  fsd demo --manual --repo .",
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, name := range []string{"repo", "agent-cmd", "claude-cmd"} {
				if flag := cmd.Flag(name); flag.Changed && !manual {
					return usageError{errors.New("--" + name + " needs --manual")}
				} else if flag.Changed && flag.Value.String() == "" {
					return usageError{errors.New("--" + name + " is empty")}
				}
			}
			if a.workingDir != "" {
				return usageError{errors.New("the demo takes a folder as --manual --repo DIR")}
			}
			ctx, stop := tidyExit(cmd.Context())
			defer stop()
			// Unlike Go, git would ask a company's proxy for the stand-in.
			direct := "127.0.0.1," + cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))
			if os.Getenv("NO_PROXY") != "*" && os.Getenv("no_proxy") != "*" {
				if err := errors.Join(os.Setenv("NO_PROXY", direct), os.Setenv("no_proxy", direct)); err != nil {
					return err
				}
			}
			if !manual {
				colour := terminal.New(os.Stdin, os.Stdout).Colour
				return demo.Play(ctx, demo.Show{Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr(), Colour: colour, KeepOpen: keepOpen})
			}
			trial := demo.Trial{Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr(), Dir: dir}
			if dir != "" || a.flags.AgentCmd != "" || a.flags.ClaudeCmd != "" {
				machine, err := a.machine()
				if err != nil {
					return err
				}
				trial.Machine = &machine
			}
			return demo.Manual(ctx, trial)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&keepOpen, "keep-open", false, "after the story, serve the console and the stand-in's pages until interrupted")
	flags.BoolVar(&manual, "manual", false, "play no story: start the stand-in GitHub and the bot, and wait")
	flags.StringVar(&dir, "repo", "", "with --manual, work on a copy of this `folder` instead of the sample")
	cobra.CheckErr(cmd.MarkFlagDirname("repo"))
	return cmd
}

// tidyExit keeps a closed terminal or pipe from ending the process before it has cleaned up.
func tidyExit(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) { // under nohup
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}
