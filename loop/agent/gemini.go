package agent

import (
	"cmp"
	"context"
	"os"
	"strings"
)

const (
	// geminiSetUp writes the settings that it starts with, in place of any that an earlier call left.
	geminiSetUp = `mkdir -p "$HOME/.gemini" && cd "$HOME/.gemini" && rm -rf ../.env .env *.md settings.json policies extensions &&
		mkdir policies && printf %s "$1" > settings.json && printf %s "$2" > policies/fsd.toml && cat > GEMINI.md`

	// geminiPolicy makes it ask about what it would allow by itself. It takes away the tools that have
	// Google reach the network, its sub-agents, which can't ask, and a plan mode that only a person can end.
	geminiPolicy = `[[rule]]
toolName = "run_shell_command"
decision = "ask_user"
priority = 900

[[rule]]
toolName = ["google_web_search", "web_fetch", "invoke_agent", "enter_plan_mode"]
decision = "deny"
priority = 900
`
)

func driveGemini(ctx context.Context, t *turn) error {
	if _, err := shell(ctx, t.box, t.System, geminiSetUp, encode(geminiSettings(t)), geminiPolicy); err != nil {
		return err
	}
	t.setenv("GEMINI_CLI_NO_RELAUNCH", "true")
	if t.account == byLogin {
		t.setenv("GOOGLE_GENAI_USE_GCA", "true") // take the access token from its variable
		t.setenv("GOOGLE_CLOUD_PROJECT", cmp.Or(os.Getenv("GOOGLE_CLOUD_PROJECT"), os.Getenv("GOOGLE_CLOUD_PROJECT_ID")))
	}
	args := []string{"--acp", "--model=" + t.Model}
	// It gives MCP servers only to a trusted folder, and there adds any GEMINI.md to what its tools return.
	if len(t.team.servers) > 0 {
		args = append(args, "--skip-trust")
	}
	return runACP(ctx, t, t.prompt, args...)
}

func geminiSettings(t *turn) object {
	auth := "gemini-api-key"
	if t.account == byLogin {
		auth = "oauth-personal"
	}
	security := object{"folderTrust": object{"enabled": true}}
	settings := object{
		"security":  security,
		"general":   object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1},
		"privacy":   object{"usageStatisticsEnabled": false},
		"telemetry": object{"enabled": false},
		"advanced":  object{"ignoreLocalEnv": true},
		"skills":    object{"enabled": false},
	}
	if t.account != byItself {
		security["auth"] = object{"selectedType": auth}
	}
	if t.Effort != "" {
		thinking := object{"thinkingConfig": object{"thinkingLevel": strings.ToUpper(t.Effort)}}
		settings["modelConfigs"] = object{"customOverrides": []object{{
			"match": object{"model": "chat-base-3"}, "modelConfig": object{"generateContentConfig": thinking},
		}}}
	}
	return settings
}
