package repo

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An Update moves one branch of a remote.
type Update struct {
	Branch string
	Commit string // "" deletes the branch
	Expect string // where it must be now; "" if it must not exist
}

// Why a push was turned down. Test for them with [errors.Is].
var (
	ErrMoved          = errors.New("the branch is no longer where fsd last saw it")
	ErrRefused        = errors.New("the repository refused the push")
	ErrWorkflow       = errors.New("the App may not change workflows")
	ErrSecret         = fmt.Errorf("%w, which holds a secret", ErrRefused)
	ErrNotFastForward = errors.New("the push would discard commits")
)

// A PushError says which branch was turned down, and why.
type PushError struct {
	Branch  string
	Reason  error  // one of those above
	Message string // in the remote's own words, if it had any
}

func (e *PushError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("pushing %s: %v: %s", e.Branch, e.Reason, e.Message), ": ")
}

func (e *PushError) Unwrap() error { return e.Reason }

var secretPlace = regexp.MustCompile(`(?m)^\s*path: (.+)$`)

// SecretPlaces returns each file and line that the remote named with an [ErrSecret].
func SecretPlaces(err error) (places []string) {
	for _, match := range secretPlace.FindAllStringSubmatch(err.Error(), -1) {
		places = append(places, match[1])
	}
	return slices.Compact(places)
}

// Push makes all of the updates or none, on remote and then in the mirror. A
// branch only ever moves forward from where it is expected to be. An update
// that has already been made is no error, so a push is safe to repeat.
func (m *Mirror) Push(ctx context.Context, remote Remote, updates ...Update) error {
	if len(updates) == 0 {
		return nil
	}
	for _, u := range updates {
		if err := m.checkUpdate(ctx, u); err != nil {
			return err
		}
	}
	err := m.push(ctx, remote, updates)
	turnedDown, ok := errors.AsType[*PushError](err)
	if !ok || !errors.Is(err, ErrMoved) {
		return err
	}
	// git does not tell a branch that is already deleted from one that has moved.
	i := slices.IndexFunc(updates, func(u Update) bool { return u.Branch == turnedDown.Branch && u.Commit == "" })
	if i < 0 || m.Fetch(ctx, remote, turnedDown.Branch) != nil {
		return err
	}
	if branches, readErr := m.Branches(ctx); readErr != nil || branches[turnedDown.Branch] != "" {
		return err
	}
	return m.Push(ctx, remote, slices.Concat(updates[:i], updates[i+1:])...)
}

func (m *Mirror) checkUpdate(ctx context.Context, u Update) error {
	if err := checkRef(u.Branch); err != nil {
		return err
	}
	switch {
	case u.Commit == "" && u.Expect == "":
		return nil
	case u.Commit == "" || u.Expect == "":
		return checkIDs(u.Commit + u.Expect)
	}
	forward, err := m.IsAncestor(ctx, u.Expect, u.Commit)
	if err == nil && !forward {
		return &PushError{Branch: u.Branch, Reason: ErrNotFastForward}
	}
	return err
}

func (m *Mirror) push(ctx context.Context, remote Remote, updates []Update) error {
	args := []string{"push", "--porcelain", "--no-verify", "origin"}
	if len(updates) > 1 {
		args = append(args, "--atomic")
	}
	for _, u := range updates {
		args = append(args, "--force-with-lease="+heads+u.Branch+":"+u.Expect, u.Commit+":"+heads+u.Branch)
	}
	c := remote.call(args...)
	c.config = append(c.config, "remote.origin.fetch", "+"+heads+"*:"+heads+"*") // has git move our branches too

	unlock, err := m.shareRefs(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	out, err := m.run(ctx, c)
	if failure, ok := errors.AsType[*gitError](err); ok {
		if turnedDown := rejection(string(out), failure.stderr); turnedDown != nil {
			return turnedDown
		}
	}
	return err
}

var (
	rejected   = regexp.MustCompile(`(?m)^!\t[^\t]*:refs/heads/([^\t]+)\t\[(?:remote )?rejected\] \((.*)\)$`)
	remoteSaid = regexp.MustCompile(`(?m)^remote: (?:error: )?(.*\S)`)
	// The remote saw the branch move between its offer and our update.
	raced = regexp.MustCompile(`but expected|reference already exists|reference does not exist|incorrect old value|unable to resolve reference`)
	// GitHub reports trouble of its own as a rejection. A later try may work.
	passing  = regexp.MustCompile(`(?m)Internal Server Error|due to timeout|^fail(ure|ed)$`)
	secret   = regexp.MustCompile(`Push cannot contain secrets|GH009|PUSH PROTECTION`)
	workflow = regexp.MustCompile("without `?workflows?`? (permission|scope)")
)

// rejection reads why git push failed. It returns nil if no branch was turned down.
func rejection(stdout, stderr string) *PushError {
	var said []string
	for _, line := range remoteSaid.FindAllStringSubmatch(stderr, -1) {
		said = append(said, line[1])
	}
	for _, line := range rejected.FindAllStringSubmatch(stdout, -1) {
		branch, why := line[1], line[2]
		message := strings.Join(append(said, why), "\n")
		switch {
		case why == "stale info", raced.MatchString(message):
			return &PushError{branch, ErrMoved, ""}
		case secret.MatchString(message):
			return &PushError{branch, ErrSecret, message}
		case passing.MatchString(message):
			return nil
		case workflow.MatchString(message):
			return &PushError{branch, ErrWorkflow, message}
		case !strings.HasPrefix(why, "atomic push fail"): // or another branch is the cause
			return &PushError{branch, ErrRefused, message}
		}
	}
	return nil
}
