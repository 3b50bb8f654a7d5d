package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"sync"
)

// Gemini CLI gives MCP servers only to a trusted folder, and then obeys that
// folder's .gemini: hooks, servers, variables, and tools that need no approval.
// So the folder is set aside while the session opens, and is back before the
// agent acts. Hiding it for good would make git see its files as deleted.
const (
	geminiSetUp = `
		mkdir -p "$HOME/.gemini" "$HOME/.fsd" || exit
		(cd "$HOME/.gemini" && rm -rf ../.env .env *.md settings.json policies extensions && mkdir policies &&
			printf %s "$1" > settings.json && printf %s "$2" > policies/fsd.toml && cat > "$3") || exit
		rm -rf "$HOME/.fsd/aside"
		if [ -e .gemini ] || [ -L .gemini ]; then mv .gemini "$HOME/.fsd/aside"; fi`
	geminiPutBack = `if [ -e "$HOME/.fsd/aside" ] || [ -L "$HOME/.fsd/aside" ]; then rm -rf .gemini && mv "$HOME/.fsd/aside" .gemini; fi`

	// geminiPolicy makes it ask about what it would allow by itself.
	geminiPolicy = `[[rule]]
toolName = ["run_shell_command", "google_web_search", "web_fetch"]
decision = "ask_user"
priority = 900
`
)

func driveGemini(ctx context.Context, t *turn) (err error) {
	instructions := "fsd-" + rand.Text() + ".md" // a name that no file in the clone has
	putBack := sync.OnceValue(func() error {
		_, err := shell(context.WithoutCancel(ctx), t.box, "", geminiPutBack)
		return err
	})
	defer func() { err = cmp.Or(err, putBack()) }()
	if _, err := shell(context.WithoutCancel(ctx), t.box, t.System, geminiSetUp, encode(geminiSettings(t, instructions)), geminiPolicy, instructions); err != nil {
		return err
	}
	t.setenv("GEMINI_CLI_NO_RELAUNCH", "true")
	a, err := dialACP(ctx, t, "--acp", "--skip-trust", "--model="+t.Model)
	if err != nil {
		return err
	}
	defer a.hangUp()
	if err := a.open(ctx); err != nil {
		return err
	}
	if err := putBack(); err != nil {
		return err
	}
	return a.ask(ctx, t.prompt)
}

func geminiSettings(t *turn, instructions string) object {
	auth := "gemini-api-key"
	if t.account == byLogin {
		auth = "oauth-personal"
	}
	settings := object{
		"general":   object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1},
		"privacy":   object{"usageStatisticsEnabled": false},
		"telemetry": object{"enabled": false},
		"advanced":  object{"ignoreLocalEnv": true},
		"context":   object{"fileName": instructions},
		"skills":    object{"enabled": false},
	}
	if t.account != byItself {
		settings["security"] = object{"auth": object{"selectedType": auth}}
	}
	if t.Effort != "" {
		thinking := object{"thinkingConfig": object{"thinkingLevel": strings.ToUpper(t.Effort)}}
		settings["modelConfigs"] = object{"customOverrides": []object{{
			"match": object{"model": "chat-base-3"}, "modelConfig": object{"generateContentConfig": thinking},
		}}}
	}
	return settings
}
