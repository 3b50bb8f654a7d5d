// Package desk takes the steps of package interview with a person who is
// waiting, and keeps the results in their work tree.
//
// It can be stopped at any moment: every answer is on disk before the next
// question is thought of. What a person may have written is replaced only after
// they have been shown the difference (replace.go).
package desk

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"fsd/loop"
	"fsd/loop/interview"
)

// A Person is at a terminal, or is a pipe that holds their answers.
type Person interface {
	Say(format string, args ...any)
	Heading(text string)
	Diff(unified string)
	// Wait shows what is being done until done is called.
	Wait(doing string) (done func())
	// Answer returns what they say next, or io.EOF.
	Answer(ctx context.Context) (string, error)
	// Ask and Confirm return io.EOF if there is nobody to ask.
	Ask(ctx context.Context, question string) (string, error)
	Confirm(ctx context.Context, question string, usual bool) (bool, error)
}

// A Desk is one project's documents, its owner and its agents.
type Desk struct {
	Files
	Person Person
	// Converse is [loop.Runner.Converse] on the project as it now is.
	Converse func(ctx context.Context, key string, q loop.Consult) (*loop.Reply, error)
	Gate     []string // see [loop.Project.Gate]
	Critic   string   // see [interview.Critic]
	// Image is set if agents run in a container, whose toolchains are unknown.
	Image bool
	// Yes replaces a document after showing the difference, without asking.
	Yes bool
	// Attic is the folder that keeps a copy of each document that was replaced.
	Attic string
}

// maxPrompt is about what the smallest of the usual context windows holds.
const maxPrompt = 512 << 10

func (d *Desk) ask(ctx context.Context, key, doing string, q loop.Consult) (*loop.Reply, error) {
	if size := max(len(q.Prompt), len(q.Fresh)); size > maxPrompt {
		return nil, fmt.Errorf("the brief, answers, requirements and plan come to %d KB, and an agent can be given %d; shorten them, or move finished work to a sub-plan", size>>10, maxPrompt>>10)
	}
	defer d.Person.Wait(doing)()
	return d.Converse(ctx, key, q)
}

func (d *Desk) material() (interview.Material, error) {
	m, err := d.Material()
	if m.Gate = d.Gate; !d.Image {
		m.Installed = interview.Installed()
	}
	return m, err
}

// hear returns the next thing that the person says, passing over empty lines:
// a stray Enter while an agent works must not answer anything.
func (d *Desk) hear(ctx context.Context) (string, error) {
	for {
		said, err := d.Person.Answer(ctx)
		if said = strings.TrimSpace(said); said != "" || err != nil {
			return said, err
		}
	}
}

func isWord(said string, words ...string) bool {
	return slices.Contains(words, strings.ToLower(strings.TrimRight(said, ".!")))
}
