package agent

import "testing"

func TestSettingsLeftAsideByACrashComeBack(t *testing.T) {
	t.Parallel()
	b := commandBench(t, "true")
	b.plantSettings()
	box := b.start()
	_, err := setAside(t.Context(), box)
	if must(t, err); b.file(".mcp.json") != "" {
		t.Error(".mcp.json is still in the clone")
	}
	putBack, err := setAside(t.Context(), box)
	must(t, err)
	must(t, putBack())
	b.checkUnconfigured("")
}
