package local

import (
	"context"
	"errors"
	"time"
)

// RunOptions says how to run a plan.
type RunOptions struct {
	Goal    string            // do this in place of the plan
	MaxTime time.Duration     // stop after this long; zero is no limit
	Say     func(text string) // is told the run's news
}

// Run works through the plan.
func (f *Folder) Run(context.Context, RunOptions) error { return errors.ErrUnsupported }
