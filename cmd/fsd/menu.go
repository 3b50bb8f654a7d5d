package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"fsd/loop/interview"
	"fsd/loop/interview/desk"
	"fsd/loop/plan"
)

// menu is fsd alone. It offers the next step until the person quits or, with
// nobody to ask, names it.
func (a *app) menu(cmd *cobra.Command) error {
	t := person()
	if t.Interactive {
		if err := a.firstRun(cmd.Context()); err != nil {
			return err
		}
	}
	for {
		stands, steps, err := a.standing()
		if err != nil {
			return err
		}
		if !t.Interactive {
			t.Say("%s Next: `%s`. `fsd --help` lists the commands.", stands, a.commandLine(steps[0]))
			return nil
		}
		steps = append(steps, desk.Step{Label: "Choose the engine", Args: []string{"config", "setup"}})
		var options []string
		for _, s := range steps {
			options = append(options, fmt.Sprintf("%-33s %s", s.Label, a.commandLine(s)))
		}
		t.Heading(stands)
		i, err := t.Choose(cmd.Context(), options)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := take(cmd, steps[i]); err != nil {
			return err
		}
	}
}

func (a *app) standing() (string, []desk.Step, error) {
	files, err := a.documents()
	if err != nil {
		return "", nil, err
	}
	var p *plan.Plan
	if file := files.Find(interview.PlanFile); file != "" {
		if p, err = plan.Load(file, planReader(files.Root, file)); err != nil {
			return "", nil, err
		}
	}
	return files.Standing(p)
}

func (a *app) commandLine(s desk.Step) string {
	line := "fsd " + strings.Join(s.Args, " ")
	if here, err := os.Getwd(); err == nil {
		line = strings.ReplaceAll(line, here+"/", "")
	}
	if a.workingDir != "" {
		line += " --working-dir " + a.workingDir
	}
	return line
}

// take runs a step with the flags that fsd was given, and none left over from an earlier step.
func take(menu *cobra.Command, s desk.Step) error {
	root := newRoot()
	root.SetArgs(append(s.Args, os.Args[1:]...))
	return root.ExecuteContext(menu.Context())
}
