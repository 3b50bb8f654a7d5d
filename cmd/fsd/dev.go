package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fsd/cmd/fsd/console"
	"fsd/cmd/fsd/live"
	"fsd/loop/local"
)

func init() { register("fsd", devCommand) }

// consoleWait is how long an agent's request waits for the console when there is no terminal to ask.
const consoleWait = 30 * time.Second

func devCommand(a *app) *cobra.Command {
	var run local.RunOptions
	cmd := &cobra.Command{
		Use:   "dev [GOAL]",
		Short: "Work through the plan, or one goal, on the current branch",
		Long: `Work through the plan, or one goal, on the current branch.

Each task lands as one commit, once the tests pass and the reviewer agrees.
The exit code is 0 only when every task is done and the tests pass.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New(`put the goal in quotes: fsd dev "a goal"`)
			}
			if len(args) == 1 && strings.TrimSpace(args[0]) == "" {
				return errors.New("the goal is empty")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("parallel") && a.flags.Parallel < 1 {
				return usageError{errors.New("--parallel must be 1 or more")}
			}
			if cmd.Flags().Changed("call-timeout") && a.flags.CallTimeout <= 0 {
				return usageError{errors.New("--call-timeout must be a time such as 30m")}
			}
			run.Goal = strings.TrimSpace(strings.Join(args, ""))
			return a.dev(cmd, run)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&a.flags.Parallel, "parallel", 0, "how many tasks to work on at once (default 4)")
	flags.DurationVar(&a.flags.CallTimeout, "call-timeout", 0, "end an agent's call after this long (default 1h)")
	flags.StringVar(&a.flags.Mode, "mode", "", "the safety `mode`: plan, default, auto_edit or yolo")
	flags.Var((*minutes)(&run.MaxTime), "max-time", "stop after this long, such as 2h; a bare number is minutes")
	flags.StringSliceVar(&run.Approve, "approve", nil, "approve the change or approach with this `id`")
	return cmd
}

// dev runs the project, with a live view if there is a terminal.
func (a *app) dev(cmd *cobra.Command, run local.RunOptions) error {
	ctx := cmd.Context()
	machine, err := a.machine()
	if err != nil {
		return err
	}
	root, dirs, err := a.project()
	if err != nil {
		return err
	}
	if err := local.Locate(machine, root, dirs).Check(run.Goal); err != nil {
		return err
	}
	folder, err := local.Open(ctx, local.Options{Machine: machine, Root: root, Dirs: dirs})
	if err != nil {
		return err
	}
	defer folder.Close()

	view := live.Start(ctx, folder.Store(), folder.ID(), cmd.InOrStdin(), cmd.OutOrStdout())
	defer view.Close()
	server, err := console.Start(ctx, console.Options{
		Addr: machine.Console, AnyPort: true, Drivers: []console.Driver{console.Watch(folder)}, Machine: a.machine,
	})
	if err != nil {
		view.Say(fmt.Sprint("Going on without the console: ", err))
	} else {
		defer server.Close()
		view.Say("The console is at " + server.URL())
	}
	if run.Say = view.Say; view.Attended() {
		run.Offer = view.Offer
	} else {
		run.PermitWait = consoleWait
	}
	return folder.Run(ctx, run)
}

// minutes is a length of time that may be given as a bare number of minutes.
type minutes time.Duration

func (m *minutes) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "m"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return fmt.Errorf("%q is not a time such as 90s, 45m or 2h", text)
	}
	*m = minutes(d)
	return nil
}

func (m *minutes) String() string {
	if *m == 0 {
		return ""
	}
	return time.Duration(*m).String()
}

func (*minutes) Type() string { return "duration" }
