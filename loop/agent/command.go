package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"fsd/config"
)

const answerInFile = "\n\nWhen you have finished, write your answer to the file %s, as one JSON object that fits this schema.\n\n%s\n"

// driveCommand runs the owner's shell command with the prompt on its standard input.
func driveCommand(ctx context.Context, t *turn) error {
	if t.session != "" {
		return errNoSession
	}
	if t.Fresh != "" {
		t.prompt = t.Fresh
	}
	dir := path.Join(t.box.Home, ".fsd", rand.Text())
	schemaFile, resultFile := dir+"/schema.json", dir+"/result.json"
	prompt, schema := t.withSystem(t.prompt), "{}"
	if t.Schema != nil {
		schema = encode(t.Schema)
		prompt += fmt.Sprintf(answerInFile, resultFile, schema)
	}
	if err := put(ctx, t.box, schemaFile, schema); err != nil {
		return err
	}
	role := t.Role
	if role == config.Megathinker {
		role = config.Developer
	}
	cmd := t.command(t.engine.line)
	cmd.Env = append(cmd.Env, "FSD_ROLE="+string(role), "FSD_TASK="+strings.ReplaceAll(clip(t.Task, maxEvent), "\x00", ""),
		"FSD_MODEL="+t.Model, "FSD_SCHEMA="+schemaFile, "FSD_RESULT="+resultFile)
	var stdout, stderr tail
	both := io.MultiWriter(pulse{t}, &relay{turn: t})
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(prompt), io.MultiWriter(both, &stdout), io.MultiWriter(both, &stderr)
	err := t.box.Run(ctx, cmd)
	t.locked(func() { t.result.Text = strings.TrimSpace(stdout.String()) })
	if err != nil {
		return t.exitFailure(err, stdout.String()+stderr.String())
	}
	if t.Schema == nil {
		return ctx.Err()
	}
	answer, err := get(ctx, t.box, resultFile, maxText)
	if tooLong := new(tooLongError); errors.As(err, &tooLong) {
		return err
	}
	t.answer = []byte(answer)
	return ctx.Err()
}

// A relay puts the start of a command's output in the transcript.
type relay struct {
	turn  *turn
	mu    sync.Mutex
	bytes int
}

func (r *relay) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes < maxText {
		r.turn.emit(Event{Kind: "output", Text: string(data)})
		if r.bytes += len(data); r.bytes >= maxText {
			r.turn.emit(Event{Kind: "notice", Text: "the rest of the output is not recorded"})
		}
	}
	return len(data), nil
}
