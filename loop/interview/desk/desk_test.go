package desk

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fsd/loop"
	"fsd/loop/interview"
)

// owner is a person who gives the same answer to everything.
type owner struct {
	answer  string
	confirm func() bool
	diffs   []string
}

func (*owner) Say(string, ...any)                          {}
func (*owner) Heading(string)                              {}
func (o *owner) Diff(unified string)                       { o.diffs = append(o.diffs, unified) }
func (*owner) Wait(string) func()                          { return func() {} }
func (o *owner) Answer(context.Context) (string, error)    { return o.answer, nil }
func (*owner) Ask(context.Context, string) (string, error) { return "", io.EOF }
func (o *owner) Confirm(context.Context, string, bool) (bool, error) {
	return o.confirm(), nil
}

func newDesk(t *testing.T, o *owner, agent func(loop.Consult) (*loop.Reply, error)) *Desk {
	d := &Desk{
		Files: Files{Root: t.TempDir(), Dirs: []string{"docs", "."}}, Person: o, Gate: []string{"true"}, Attic: t.TempDir(),
		Converse: func(_ context.Context, _ string, q loop.Consult) (*loop.Reply, error) { return agent(q) },
	}
	d.put(t, "BRIEF.md", "\xff\xfeA\x00 \x00n\x00o\x00t\x00e\x00") // UTF-16, as PowerShell saves it
	return d
}

func (d *Desk) put(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(d.Root, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (d *Desk) holds(t *testing.T, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(d.Root, name)); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func TestAnInterviewEndsThoughTheAgentWouldGoOn(t *testing.T) {
	calls := 0
	d := newDesk(t, &owner{answer: "Blue"}, func(q loop.Consult) (*loop.Reply, error) {
		if q.Title == "Write the requirements" {
			return &loop.Reply{Text: "# Blue"}, nil
		}
		if resumed := q.Session == "s" && strings.Contains(q.Prompt, "Blue") && !strings.Contains(q.Prompt, "A note"); resumed != (calls > 0) || !strings.Contains(q.Fresh, "A note") {
			t.Errorf("call %d: session %q, prompt %q", calls, q.Session, q.Prompt)
		}
		calls++
		return &loop.Reply{Text: fmt.Sprintf("Colour %d?", calls), Session: "s"}, nil
	})
	if err := d.Interview(t.Context(), false); err != nil || calls != interview.MaxQuestions {
		t.Errorf("%d questions, %v", calls, err)
	}
	d.holds(t, "REQUIREMENTS.md", "# Blue\n")
}

func TestAPlanThatChangesWhileTheOwnerReadsIsShownAgain(t *testing.T) {
	o := &owner{}
	d := newDesk(t, o, func(loop.Consult) (*loop.Reply, error) { return &loop.Reply{Text: "- [ ] One\n- [ ] Two"}, nil })
	d.put(t, "plan.md", "- [ ] One\r\n")
	o.confirm = func() bool {
		d.put(t, "plan.md", "- [x] One\r\n")
		return true
	}
	if err := d.CreatePlan(t.Context(), true); err != nil || len(o.diffs) != 2 {
		t.Errorf("%d diffs, %v", len(o.diffs), err)
	}
	d.holds(t, "plan.md", "- [x] One\r\n- [ ] Two\r\n")
}

func TestADeclinedPlanChangesNothing(t *testing.T) {
	d := newDesk(t, &owner{confirm: func() bool { return false }}, func(loop.Consult) (*loop.Reply, error) {
		return &loop.Reply{JSON: []byte(`{"plan":"- [ ] Two","notes":"New"}`)}, nil
	})
	d.put(t, "PLAN.md", "- [ ] One\n")
	d.put(t, loop.NotesFile, "Old\n")
	if err := d.Discuss(t.Context(), "Start again"); err != nil {
		t.Fatal(err)
	}
	d.holds(t, "PLAN.md", "- [ ] One\n")
	d.holds(t, loop.NotesFile, "Old\n")
	d.holds(t, "PLAN.proposed.md", "- [ ] Two\n")
}

func TestAnInterruptedSecondPassKeepsTheDraft(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	d := newDesk(t, &owner{}, func(q loop.Consult) (*loop.Reply, error) {
		if q.Effort == "high" {
			interrupt()
			return nil, ctx.Err()
		}
		return &loop.Reply{Text: "- [ ] One"}, nil
	})
	if err := d.CreatePlan(ctx, false); err == nil {
		t.Error("the interruption was not reported")
	}
	d.holds(t, "PLAN.md", "- [ ] One\n")
}
