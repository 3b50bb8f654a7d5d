package agent

import (
	"context"
	"sync"

	"fsd/loop/sandbox"
)

// settingsFiles are where ACP agents look, in a repository, for hooks, MCP
// servers, variables, instructions and tools that need no approval.
var settingsFiles = []string{
	".env", ".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".goose", ".opencode", ".qwen", "opencode.json", "opencode.jsonc",
	"AGENTS.md", "CLAUDE.md", "GEMINI.md", "QWEN.md",
}

const (
	// In .git a move is only a rename, also for a .env that is a whole Python environment.
	findAside     = `aside=.git/fsd-aside; [ -d .git ] || aside=$HOME/.fsd/aside; `
	putBackScript = findAside + `for name; do if [ -e "$aside/$name" ] || [ -L "$aside/$name" ]; then rm -rf "$name" && mv "$aside/$name" . || exit; fi; done
		rm -rf "$aside"`
	// It first puts back what a crash left aside.
	setAsideScript = putBackScript + ` && mkdir -p "$aside" || exit
		for name; do if [ -e "$name" ] || [ -L "$name" ]; then mv "$name" "$aside/" || exit; fi; done`
)

// setAside takes a repository's settings out of the clone while a session opens,
// as the protocol has no way to tell an agent to ignore them. They must be put
// back before the agent acts, also after an error, or git sees them as deleted.
func setAside(ctx context.Context, box *sandbox.Box) (putBack func() error, err error) {
	ctx = context.WithoutCancel(ctx) // a move must not be cut short
	_, err = shell(ctx, box, "", setAsideScript, settingsFiles...)
	return sync.OnceValue(func() error {
		_, err := shell(ctx, box, "", putBackScript, settingsFiles...)
		return err
	}), err
}
