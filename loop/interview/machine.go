package interview

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"fsd/config"
	"fsd/loop/agent"
	"fsd/loop/plan"
)

var toolchains = strings.Fields("go node npm pnpm bun deno python3 uv cargo java mvn gradle dotnet ruby php mix swift gcc clang make cmake")

// Installed lists the usual toolchains that this machine has.
func Installed() []string { return slices.DeleteFunc(slices.Clone(toolchains), absent) }

func absent(program string) bool {
	_, err := exec.LookPath(program)
	return err != nil
}

var programName = regexp.MustCompile(`^[a-z][\w+.-]*$`)

// Missing lists the programs that a draft needs and this machine lacks.
func (d Draft) Missing() []string {
	needed := slices.Clone(d.Tools)
	if p, err := plan.Parse([]byte(d.Plan)); err == nil {
		needed = append(needed, p.TestCommands...)
	}
	var missing []string
	for _, command := range needed {
		program, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(command)), " ")
		if programName.MatchString(program) && absent(program) && !slices.Contains(missing, program) {
			missing = append(missing, program)
		}
	}
	return missing
}

// Critic names the second vendor's engine for [Criticism], or is "" unless the owner has agreed to one.
func Critic(team *agent.Team, settings config.Repo) string {
	planner, err := team.Cast(config.Planner, settings.Roles)
	if err != nil {
		return "" // the planner's own call reports it
	}
	critic, _ := team.Critic(planner)
	return critic.Engine
}
