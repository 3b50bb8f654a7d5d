package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"fsd/config"
)

// app holds the flags that all commands share. A command binds flags of its
// own that are settings, such as --parallel, to the fields of flags.
type app struct {
	workingDir string
	fast       bool // only create-plan heeds it, but it may stand before any command
	flags      config.Flags
}

// commands holds the makers of commands, by the path of their parent.
var commands = map[string][]func(*app) *cobra.Command{}

// register adds a command under parent, which is "fsd" or a path such as
// "fsd config". Call it from the init function of the command's file.
func register(parent string, command func(*app) *cobra.Command) {
	commands[parent] = append(commands[parent], command)
}

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:           "fsd",
		Short:         "Turn PLAN.md into reviewed, tested changes",
		Long:          "fsd turns PLAN.md into reviewed, tested changes. Run it with no command, and it offers the next step.",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          func(cmd *cobra.Command, _ []string) error { return a.menu(cmd) },
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.workingDir, "working-dir", "", "the `folder` that holds the plan (default docs, else the repository's root)")
	flags.StringVar(&a.flags.AgentCmd, "agent-cmd", "", "a shell `command` that plays every role")
	flags.StringVar(&a.flags.ClaudeCmd, "claude-cmd", "", "the `command` that starts Claude Code")
	flags.BoolVar(&a.fast, "fast", false, "write a new plan without the critic's pass")
	cobra.CheckErr(root.MarkPersistentFlagDirname("working-dir"))
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	a.assemble(root)
	return root
}

// assemble gives cmd its registered commands, and makes wrong arguments usage errors.
// A command that sets no Args takes none.
func (a *app) assemble(cmd *cobra.Command) {
	for _, command := range commands[cmd.CommandPath()] {
		cmd.AddCommand(command(a))
	}
	for _, sub := range cmd.Commands() {
		a.assemble(sub)
	}
	check := cmd.Args
	if check == nil {
		check = noArgs
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usageError{err}
		}
		return nil
	}
}

// takes checks the number of arguments, and says what they are if it is wrong.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			_, arguments, _ := strings.Cut(cmd.Use, " ")
			return fmt.Errorf("%s takes %s", cmd.Name(), arguments)
		}
		return nil
	}
}

func noArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if !cmd.HasSubCommands() {
		return fmt.Errorf("%s takes no argument", cmd.Name())
	}
	for _, distance := range []int{1, 2} { // the nearest first
		cmd.SuggestionsMinimumDistance = distance
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("%q is not a command (did you mean %q?)", args[0], near[0])
		}
	}
	return fmt.Errorf("%q is not a command", args[0])
}

// machine returns the machine's settings, with the flags applied.
func (a *app) machine() (config.Machine, error) { return config.Load(a.flags) }
