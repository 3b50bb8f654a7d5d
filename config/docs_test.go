package config

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	names := Names()
	for _, of := range []any{Engine{}, Price{}, Choice{}, MCPServer{}, Credential{}, Repo{}, Service{}, Command{}, RepoRule{}} {
		for field := range reflect.TypeOf(of).Fields() {
			names = append(names, keyOf(field))
		}
	}
	for _, o := range fromEnvironment() {
		names = append(names, o.from)
	}
	for _, name := range slices.Compact(names) {
		if name != "" && !strings.Contains(string(page), "`"+name) && !strings.Contains(string(page), " "+name+":") {
			t.Errorf("docs/settings.md does not name %s", name)
		}
	}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1) {
		_, notMachine := parseMachine("config.yml", example[1])
		if _, notRepo := Default().ForRepo("acme/shop", example[1]); notMachine != nil && notRepo != nil {
			t.Errorf("an example is wrong: %v; %v", notMachine, notRepo)
		}
	}
}
