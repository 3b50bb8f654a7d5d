// Package doctor tries all that fsd depends on: the machine (machine.go), the
// App (app.go) and each repository (repository.go). It changes nothing on
// GitHub, in the store or in the settings.
package doctor

import (
	"context"
	"errors"
	"fmt"

	"fsd/config"
	"fsd/loop/sandbox"
)

// A Level is how much a finding matters.
type Level string

// The levels, as they are printed.
const (
	OK      Level = "ok"
	Note    Level = "note" // fsd works, with a limit
	Failure Level = "FAIL"
)

// A Finding is what came of one trial. Text may have several lines.
type Finding struct {
	Level   Level
	Subject string
	Text    string // for a failure, it ends in the fix
}

// Options says what to try.
type Options struct {
	Machine config.Machine
	// Quick leaves out what costs money or minutes: a call to each engine, and a run of each gate.
	Quick bool
	// Repos holds the "owner/name" patterns of the repositories to try. Empty means all.
	Repos []string
	Tell  func(Finding)
}

type doctor struct {
	Options
	ctx      context.Context
	box      *sandbox.Sandbox
	boxWorks bool
	failures int
}

// Run tells of each finding as it is made, and returns how many were failures.
func Run(ctx context.Context, o Options) (failures int) {
	d := &doctor{Options: o, ctx: ctx, box: sandbox.Unavailable(errors.New("there is no working sandbox"))}
	for _, try := range []func(){d.git, d.sandbox, d.engines, d.database, d.disk, d.app} {
		try()
	}
	return d.failures
}

func (d *doctor) tell(level Level, subject, format string, args ...any) {
	if d.ctx.Err() != nil { // it says nothing about the machine
		return
	}
	if level == Failure {
		d.failures++
	}
	d.Tell(Finding{level, subject, fmt.Sprintf(format, args...)})
}
