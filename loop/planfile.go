package loop

import (
	"bytes"
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"fsd/loop/plan"
	"fsd/loop/repo"
)

// A planFile is what the gate takes from one of a plan's files.
type planFile struct {
	repo.Entry
	blank string   // a digest of its text with every box empty
	tests []string // the commands of its "Test Infrastructure" section
}

// planFiles is keyed by contents. Every look asks about the plan for each task, and a long one is slow to parse.
var planFiles, _ = lru.New[string, planFile](1024) // it fails only for a size below one

func (p Project) planFile(ctx context.Context, tree, name string) (file planFile, ok bool) {
	e, err := p.Mirror.Stat(ctx, tree, name)
	if err != nil {
		return file, false
	}
	if file, ok = planFiles.Get(e.ID); !ok {
		src, err := p.Mirror.Read(ctx, tree, name)
		if err != nil {
			return file, false
		}
		file.blank = Digest(plan.Blank(src))
		if bytes.Contains(bytes.ToLower(src), []byte("infrastructure")) { // or it need not be parsed again
			if parsed, err := plan.Parse(src); err == nil {
				file.tests = parsed.TestCommands
			}
		}
		planFiles.Add(e.ID, file)
	}
	file.Entry = e
	return file, true
}

// PlanDigest returns a digest of one of a plan's files on the trunk, which ticks do not change.
func (p Project) PlanDigest(ctx context.Context, name string) string {
	file, _ := p.planFile(ctx, p.Trunk, name) // one that can't be read has none
	return file.blank
}
