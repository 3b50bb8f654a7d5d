package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
)

// A Show is what [Play] is given.
type Show struct {
	// Out gets the story, and Err the server's warnings.
	Out, Err io.Writer
	// Colour is for a person who is watching, so it also leaves a moment between chapters.
	Colour bool
	// KeepOpen goes on serving after the story, until the context ends.
	KeepOpen bool
}

const (
	patience = 90 * time.Second // for one thing to happen
	glance   = 20 * time.Millisecond
	breath   = 900 * time.Millisecond
	trunk    = "main"
)

// A story is the people's parts, and the checks that fsd has played its own.
type story struct {
	*stage
	narrator
	tasks []standin.Issue // in the plan's order
	pull  standin.Pull    // of the first
	top   standin.Pull    // of the stack
}

// Play tells the story. All that it says of fsd is read back from the stand-in
// or the store, and it fails if something does not happen as told.
func Play(ctx context.Context, show Show) (err error) {
	stage, err := newStage(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stage.close()) }()
	m, containment, err := stage.sampleMachine()
	if err != nil {
		return err
	}
	s := &story{stage: stage, narrator: narrator{out: show.Out, colour: show.Colour}}
	s.tell(bold, "fsd turns a plan into tested, reviewed pull requests.")
	s.tell(faint, "Here GitHub, the people and the agent are stand-ins, and nothing leaves this machine. The server, git and the tests are real. "+containment)
	if err := s.hostSample(); err != nil {
		return err
	}
	if err := s.serve(m, show.Err); err != nil {
		return err
	}
	for _, chapter := range []func() error{s.plan, s.work, s.correction, s.approval, s.stack, s.landing} {
		if err := chapter(); err != nil {
			return err
		}
		if show.Colour {
			select {
			case <-time.After(breath):
			case <-s.ctx.Done():
			}
		}
	}
	s.tell(bold, "\nThe plan is done, and nothing merged without the maintainer's word.\n")
	if show.KeepOpen {
		fmt.Fprintf(s.out, "   Issues and pull requests  %s\n   Console                   %s\n\nCtrl+C ends the demo.\n", s.repo.URL(), s.fsd.ConsoleURL)
		return s.stay(ctx)
	}
	s.tell(plain, `   fsd demo --keep-open        look around the console afterwards
   fsd demo --manual --repo .  try it on a copy of your project
   fsd setup                   register your own GitHub App`)
	return nil
}

func (s *story) plan() error {
	s.chapter("A plan becomes issues")
	boxes := s.boxes()
	s.quote("PLAN.md", plain, boxes)
	if err := s.until("each task has an issue", func() bool {
		s.tasks = slices.DeleteFunc(s.repo.Issues(), func(is standin.Issue) bool { return !is.HasLabel("fsd:task") })
		return len(s.tasks) == strings.Count(boxes, "[ ]")
	}); err != nil {
		return err
	}
	slices.SortFunc(s.tasks, func(a, b standin.Issue) int { return strings.Index(boxes, a.Title) - strings.Index(boxes, b.Title) })
	var numbers []string
	for _, is := range s.tasks {
		numbers = append(numbers, fmt.Sprint("#", is.Number))
	}
	s.does("fsd", plain, "opens issues %s", strings.Join(numbers, ", "))
	return s.rest()
}

func (s *story) work() error {
	s.chapter("A label starts the work, and fsd takes no agent's word for it")
	task := s.tasks[0]
	s.does("maintainer", plain, "adds the label \"fsd\" to #%d", task.Number)
	s.maintainer.Label(task.Number, "fsd")
	if err := s.ready(task); err != nil {
		return err
	}
	steps, err := loop.Log(s.ctx, s.fsd.Bot.Store(), strconv.FormatInt(s.repo.ID, 10), strconv.Itoa(task.Number))
	if err != nil {
		return err
	}
	if failures, objections := s.rounds(steps); failures != 1 || objections != 1 {
		return strayed("the tests were to fail once and the reviewer to object once, not %d and %d times", failures, objections)
	}
	s.pull = s.pullOf(task)
	s.does("fsd", plain, "only now opens pull request #%d", s.pull.Number)
	s.quote("", plain, rendered(s.pull.Body))
	return nil
}

// rounds tells what became of each of the developer's commits.
func (s *story) rounds(steps []loop.Step) (failures, objections int) {
	for _, commit := range steps {
		if commit.Out.Report == nil {
			continue
		}
		s.does("developer", plain, "commits %.7s %s", commit.Out.Head, commit.Out.Report.Commit)
		// The tests and the review run side by side, and a red gate makes the review moot.
		var gate *loop.GateResult
		var review *loop.Review
		for _, step := range steps {
			if step.State != store.Done || step.In.Head != commit.Out.Head {
				continue
			}
			if gate == nil {
				gate = step.Out.Gate
			}
			if review == nil {
				review = step.Out.Review
			}
		}
		switch {
		case gate != nil && !gate.Passed():
			failures++
			s.does("tests", red, "✗ %s", linesWith(gate.Failed().Output, "FAIL"))
		case gate == nil || review == nil:
		case !review.Approves():
			objections++
			s.does("tests", green, "✓ pass")
			for _, f := range review.Blocking() {
				s.does("reviewer", red, "✗ %s:%d %s", f.Path, f.Line, f.Text)
			}
		default:
			s.does("tests", green, "✓ pass")
			s.does("reviewer", green, "✓ no objection")
		}
	}
	return failures, objections
}

func (s *story) correction() error {
	s.chapter("A comment is a correction")
	s.says(s.maintainer, s.pull, "Please show this in the README too.")
	var reply string
	if err := s.until("the correction is made and answered", func() bool {
		head := s.repo.Pull(s.pull.Number).Head
		reply = s.wrote(s.pull.Number, head[:7])
		return reply != "" && strings.Contains(s.repo.File(head, "README.md"), "Ada")
	}); err != nil {
		return err
	}
	s.quote("fsd", plain, reply)
	return nil
}

func (s *story) approval() error {
	s.chapter("Only a maintainer's /approve merges")
	s.says(s.outsider, s.pull, "/approve")
	if err := s.rest(); err != nil {
		return err
	}
	if !s.repo.Pull(s.pull.Number).Open {
		return strayed("an outsider's /approve closed the pull request")
	}
	s.does("fsd", plain, "leaves #%d open: the outsider has no write access", s.pull.Number)
	s.says(s.maintainer, s.pull, "/approve")
	if err := s.landed(s.tasks[:1]); err != nil {
		return err
	}
	s.quote("PLAN.md", green, linesWith(s.boxes(), "[x]"))
	return nil
}

func (s *story) stack() error {
	s.chapter("Tasks that need each other become a stack, as they would overnight")
	s.quote(s.maintainer.Login, plain, "/fsd run")
	s.maintainer.Comment(s.tasks[1].Number, "/fsd run")
	base, onto := trunk, trunk
	for _, task := range s.tasks[1:] {
		if err := s.ready(task); err != nil {
			return err
		}
		if s.top = s.pullOf(task); s.top.BaseRef != base {
			return strayed("#%d is built on %s, not on %s", s.top.Number, s.top.BaseRef, base)
		}
		s.does("fsd", plain, "opens #%d on %s: %s", s.top.Number, onto, s.top.Title)
		base, onto = s.top.HeadRef, fmt.Sprint("#", s.top.Number)
	}
	return nil
}

func (s *story) landing() error {
	s.chapter("One comment lands them all, in order")
	s.says(s.maintainer, s.top, "/approve stack")
	if err := s.landed(s.tasks[1:]); err != nil {
		return err
	}
	s.quote("PLAN.md", green, s.boxes())
	return nil
}

func (s *story) says(who standin.Actor, on standin.Pull, text string) {
	s.quote(who.Login, plain, text)
	who.Comment(on.Number, text)
}

// ready waits until a task's pull request is tested, reviewed and presented.
func (s *story) ready(task standin.Issue) error {
	return s.until(fmt.Sprintf("#%d is ready for approval", task.Number), func() bool {
		return s.pullOf(task).Open && s.wrote(task.Number, "Ready") != ""
	})
}

// landed waits until the tasks are merged, closed and ticked, and quotes fsd on each.
func (s *story) landed(tasks []standin.Issue) error {
	for _, task := range tasks {
		var status string
		if err := s.until(fmt.Sprintf("#%d is merged", task.Number), func() bool {
			status = s.wrote(task.Number, "is merged")
			return status != "" && s.pullOf(task).Merged && !s.repo.Issue(task.Number).Open
		}); err != nil {
			return err
		}
		s.quote("fsd", plain, linesWith(status, "is merged"))
	}
	return s.until("the boxes are ticked", func() bool {
		boxes := s.boxes()
		return !slices.ContainsFunc(tasks, func(task standin.Issue) bool { return !strings.Contains(boxes, "[x] "+task.Title) })
	})
}

func (s *story) boxes() string { return linesWith(s.repo.File(trunk, "PLAN.md"), "- [") }

func (s *story) pullOf(task standin.Issue) standin.Pull {
	for _, pull := range s.repo.Pulls() {
		if strings.HasPrefix(pull.HeadRef, fmt.Sprintf("fsd/%d-", task.Number)) {
			return pull
		}
	}
	return standin.Pull{}
}

// wrote returns fsd's latest comment on an issue or pull request that shows part, or "".
func (s *story) wrote(number int, part string) string {
	for _, c := range slices.Backward(s.repo.Comments(number)) {
		if text := rendered(c.Body); c.Author == s.fsd.Bot.Self().Login && strings.Contains(text, part) {
			return text
		}
	}
	return ""
}

// rest waits until fsd has seen all that has happened, and has nothing left to do.
func (s *story) rest() error {
	if err := errors.Join(s.hub.FlushWebhooks(s.ctx), s.fsd.Bot.Sweep(s.ctx)); err != nil {
		return err
	}
	return s.until("fsd comes to rest", func() bool {
		idle, err := s.fsd.Bot.Store().Idle(s.ctx)
		if err != nil {
			s.fail(err)
		}
		return idle
	})
}

func (s *story) until(what string, done func() bool) error {
	ctx, cancel := context.WithTimeoutCause(s.ctx, patience, strayed("it waited in vain until %s", what))
	defer cancel()
	for tick := time.Tick(glance); !done(); {
		select {
		case <-tick:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func strayed(format string, args ...any) error {
	return fmt.Errorf("the demo did not go as told: "+format, args...)
}
