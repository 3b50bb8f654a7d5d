package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"fsd/loop"
	"fsd/loop/plan"
)

// land lands the tasks at the front of the line that pass on the branch as it
// stands, and has those behind tested on the branch as it soon will.
func (r *run) land(ctx context.Context) error {
	r.line = slices.DeleteFunc(r.line, func(t *task) bool {
		return !slices.Contains(r.tasks, t) || !t.begun() || t.state.Action != loop.Ready || t.offered
	})
	testing := false
	defer func() {
		if !testing {
			r.lock.release()
		}
	}()
	for i, t := range r.line {
		if held, err := r.takeTurn(ctx); err != nil || !held {
			t.note, r.waiting = "another plan is landing", true
			return errors.Join(err, r.db.PokeAt(ctx, loop.LookAt(r.ID()), time.Now().Add(50*time.Millisecond)))
		}
		l, err := r.runner.Land(ctx, r.now.Project, r.describe(t), t.state)
		if err != nil {
			return err
		}
		wasBlocked := t.blocked
		switch t.note, t.blocked = l.Reason, false; {
		case l.Dropped:
			// It goes back to its developer at the next look, unless it must wait for others or for a person.
			r.again = r.again || t.dropped != r.now.base+t.state.Head
			t.dropped, t.blocked = r.now.base+t.state.Head, true
		case l.Tree == "":
			testing, r.waiting = true, true
			return r.foresee(ctx, r.line[i:])
		default:
			if err := r.merge(ctx, t, l.Tree); err != nil {
				return err
			}
			r.again = r.again || t.blocked && !wasBlocked // others need no longer wait for it
		}
	}
	return nil
}

// foresee starts the landing tests of all the tasks in line, each on what those ahead of it will make.
func (r *run) foresee(ctx context.Context, line []*task) error {
	base := r.now.base
	for i, t := range line[:min(len(line), r.runner.Machine().Parallel)] {
		next, err := r.runner.Foresee(ctx, r.now.Project, r.describe(t), t.state, base)
		if err != nil {
			return err
		}
		if next != "" {
			base = next
		}
		if i > 0 {
			t.note = "it is in line to land"
		}
	}
	return nil
}

// merge commits a tested tree on the branch, with the task's box ticked.
func (r *run) merge(ctx context.Context, t *task, tree string) error {
	l, err := r.prepare(ctx, t, tree)
	if way, ok := errors.AsType[inTheWay](err); ok {
		t.note, t.blocked, t.resolving = way.Error(), true, false
		r.sayOnce("%s: %s.", t.name(), t.note)
		return nil
	}
	if err != nil {
		return err
	}
	rec := t.record
	rec.Commit, rec.Card = l.To, r.card(t)
	rec.Card.Stage, rec.Card.Reason, rec.Card.Finished = loop.StageDone, "it landed as "+l.To[:7], time.Now()
	if rec.Card.ApprovedBy = r.user() + ", by starting fsd dev"; rec.Approved != "" {
		rec.Card.ApprovedBy = rec.By
	}
	if t.evidence.Untested {
		rec.Card.Reason += ", untested"
	}
	if err := r.save(ctx, rec); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err := r.lock.perform(ctx, r.tree, l); err != nil {
		return err
	}
	r.landed, r.again = r.landed+1, true
	r.say("%s: %s (%s).", t.name(), strings.TrimPrefix(rec.Card.Reason, "it "), took(rec.Card))
	r.keepProposals(t)
	if err := r.markLanded(ctx, t); err != nil {
		return err
	}
	for _, fb := range r.feedback {
		if err := r.db.Put(ctx, r.ID(), heardKey, fb.ID); err != nil {
			return err
		}
	}
	return r.refresh(ctx)
}

// prepare makes the commit, and puts it in the user's repository, on no branch yet.
func (r *run) prepare(ctx context.Context, t *task, tree string) (l landing, err error) {
	if err := r.lock.userIsBusy(); err != nil {
		return l, err
	}
	changes, err := r.mirror.Changes(ctx, r.now.base, tree)
	if err != nil {
		return l, err
	}
	dirty, err := r.tree.uncommitted(ctx)
	if err != nil {
		return l, err
	}
	if way := r.tree.obstacles(changes, dirty); len(way) > 0 {
		return l, way
	}
	l = landing{Ref: r.ref, From: r.now.tip.Commit, Title: t.name(), Plan: t.File, Edit: planEdit{Tick: t.ID}}
	if t.File == r.file {
		if _, err := r.db.Get(ctx, r.ID(), "added/"+r.file, &l.Edit.Add); err != nil {
			return l, err
		}
		l.Edit.Add = slices.DeleteFunc(l.Edit.Add, func(added plan.Task) bool {
			return !slices.ContainsFunc(r.tasks, func(t *task) bool { return t.ID == added.ID })
		})
	}
	ticked, err := r.tick(ctx, tree, l)
	if err != nil {
		return l, err
	}
	var parents []string
	if l.From != "" {
		parents = []string{l.From}
	}
	if l.To, err = r.mirror.CommitTree(ctx, ticked, r.message(ctx, t), r.author, time.Now(), parents...); err != nil {
		return l, err
	}
	// git leaves a plan with uncommitted edits alone, and each of its versions is ticked by itself.
	if l.Files = l.To; dirty[t.File] && ticked != tree {
		if l.Files, err = r.mirror.CommitTree(ctx, tree, "Before the tick", r.author, time.Time{}, l.To); err != nil {
			return l, err
		}
	}
	return l, r.send(ctx, l.Files)
}

// tick returns tree with the landing's edit made to its plan, if the plan is committed.
func (r *run) tick(ctx context.Context, tree string, l landing) (string, error) {
	src, err := r.mirror.Read(ctx, tree, l.Plan)
	if errors.Is(err, fs.ErrNotExist) {
		return tree, nil
	}
	if err == nil {
		src, err = l.Edit.apply(src)
	}
	if err != nil {
		return "", err
	}
	return r.mirror.Edit(ctx, tree, map[string][]byte{l.Plan: src})
}

// message is the commit message of a task: its own title, unless the developer gave one in the house style.
func (r *run) message(ctx context.Context, t *task) string {
	e := t.evidence
	text := fmt.Sprintf("%s\n\n%s", e.Title, e.Summary)
	if e.Title != t.Title {
		text = strings.TrimSpace(text) + "\n\nTask: " + loop.Line(t.Title, 200)
	}
	return r.now.SignOff(ctx, loop.Message(text))
}

// send copies a commit from the mirror to the user's repository, and moves nothing there.
func (r *run) send(ctx context.Context, commit string) error {
	bundle, err := r.mirror.Bundle(ctx, commit, r.now.tip.Commit)
	if err != nil {
		return err
	}
	return r.tree.unpack(ctx, bundle)
}

// takeTurn reports whether this run may land now, having finished any landing that a crash cut short.
func (r *run) takeTurn(ctx context.Context) (bool, error) {
	fresh := r.lock.file == nil
	if held, err := r.lock.try(); err != nil || !held {
		return false, err
	}
	if r.lock.unfinished() {
		if err := r.lock.recover(context.WithoutCancel(ctx), r.tree); err != nil {
			return false, fmt.Errorf("cannot finish a landing that was cut short: %w", err)
		}
		if r.plan != nil {
			return false, nil // this look's facts are stale
		}
	}
	if !fresh || r.plan == nil {
		return true, nil
	}
	return true, r.refresh(ctx) // another plan may have landed since this look began
}
