package agent

import (
	"context"
	"fmt"
	"strings"

	"fsd/loop/sandbox"
)

// shell runs one of fsd's own scripts in box and returns what it prints.
func shell(ctx context.Context, box *sandbox.Box, stdin, script string, args ...string) (string, error) {
	var stdout strings.Builder
	var stderr tail
	err := box.Run(ctx, sandbox.Cmd{
		Args:  append([]string{"sh", "-c", script, "sh"}, args...),
		Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr,
	})
	if err != nil {
		err = fmt.Errorf("%s (%w)", strings.TrimSpace(stderr.String()), err)
	}
	return stdout.String(), err
}

// put replaces whatever is at a path in box with a private file.
func put(ctx context.Context, box *sandbox.Box, path, content string) error {
	_, err := shell(ctx, box, content, `umask 077 && mkdir -p "${1%/*}" && rm -rf "$1" && cat > "$1"`, path)
	return err
}

// get returns the text of a regular file in box, which may be up to limit bytes long.
func get(ctx context.Context, box *sandbox.Box, path string, limit int) (string, error) {
	text, err := shell(ctx, box, "", `[ -f "$1" ] || { echo "there is no file $1" >&2; exit 1; }; head -c "$2" < "$1"`, path, fmt.Sprint(limit+1))
	if len(text) > limit {
		return "", &tooLongError{path, limit}
	}
	return text, err
}

type tooLongError struct {
	path  string
	limit int
}

func (e *tooLongError) Error() string { return fmt.Sprintf("%s is over %d MB", e.path, e.limit>>20) }
