package agent

import (
	"testing"

	"fsd/config"
	"fsd/loop/agent/scripted"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/tooltest"
)

// BenchmarkCall times a call of one edit, one command and a reply, against a model that answers at once.
func BenchmarkCall(b *testing.B) {
	model := scripted.Start(b, scripted.Steps(scripted.Write("a.txt", "hi\n"), scripted.Run("cp a.txt b.txt")))
	boxes := sandboxtest.Open(b)
	for name, servers := range map[string]map[string]config.MCPServer{
		"plain": nil,
		"mcp":   {"everything": {Command: tooltest.Pinned(b, ".bin/mcp-server-everything")}},
	} {
		for _, kind := range scripted.Kinds {
			b.Run(name+"/"+kind, func(b *testing.B) {
				team, err := NewTeam(config.Machine{Engines: map[string]config.Engine{kind: model.Engine(b, kind)}, MCP: servers})
				must(b, err)
				player, err := team.Cast(config.Developer, nil)
				must(b, err)
				var spec sandbox.Spec
				must(b, player.Prepare(&spec))
				for b.Loop() {
					box := sandboxtest.Start(b, boxes, spec)
					_, err := player.Run(b.Context(), box, Call{Prompt: "go", Mode: config.ModeYolo})
					must(b, err)
					must(b, box.Close())
				}
			})
		}
	}
}
