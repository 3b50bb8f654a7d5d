package config

import (
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// RepoFile is where a repository keeps its settings.
const RepoFile = ".github/fsd.yml"

// Repo is the settings in force for one repository. It holds no secret, and
// survives a round trip through JSON.
type Repo struct {
	Plans    []string          `yaml:"plans"` // empty: PLAN.md in docs/, else the root
	Setup    []string          `yaml:"setup"` // shell commands that fetch dependencies
	Test     Gate              `yaml:"test"`
	Services []Service         `yaml:"services"`
	Env      map[string]string `yaml:"env"`
	Schedule string            `yaml:"schedule"` // a cron line, or "off"
	Timezone string            `yaml:"timezone"`
	Parallel int               `yaml:"parallel"`
	Mode     Mode              `yaml:"mode"`
	Merge    string            `yaml:"merge"`  // "approve" or "auto"
	Listen   string            `yaml:"listen"` // "all" or "mention"
	Roles    map[Role]Choice   `yaml:"roles"`
	Skills   []string          `yaml:"skills"`
	Budget   Budget            `yaml:"budget"`
	Image    string            `yaml:"-"` // only the machine's owner chooses it
	Notes    []string          `yaml:"-"` // says what the repository asked for and did not get
}

// Gate is the "test" setting: a command, a list of them, or "ci".
type Gate struct {
	Commands []Command
	CI       bool // the repository's own checks are the gate
}

// Command is one command of the gate. With Paths, it runs only for a change that touches one of them.
type Command struct {
	Run   string   `yaml:"run"`
	Paths []string `yaml:"paths"`
}

// Applies reports whether the command must run for a change to these files.
// A pattern that matches a folder matches all that is in it.
func (c Command) Applies(changed []string) bool {
	return len(c.Paths) == 0 || slices.ContainsFunc(c.Paths, func(pattern string) bool {
		pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
		if pattern == "" || pattern == "." {
			pattern = "**"
		} else if !strings.Contains(pattern, "/") && strings.Contains(pattern, "*") {
			pattern = "**/" + pattern // "*.go" means at any depth
		}
		return slices.ContainsFunc(changed, func(file string) bool {
			return doublestar.MatchUnvalidated(pattern, file) || doublestar.MatchUnvalidated(pattern+"/**", file)
		})
	})
}

// Service is something that tests need running on the sandbox's own loopback.
type Service struct {
	Name  string `yaml:"name"`
	Run   string `yaml:"run"`
	Ready string `yaml:"ready"` // a command that succeeds once the service is up
}

// Budget holds the caps. The token caps apply where cost is unknown or a subscription pays.
type Budget struct {
	Task        float64       `yaml:"task"` // dollars
	Day         float64       `yaml:"day"`
	TaskTokens  int64         `yaml:"task_tokens"`
	DayTokens   int64         `yaml:"day_tokens"`
	Rounds      int           `yaml:"rounds"`
	Pulls       int           `yaml:"pulls"` // open pull requests
	CallTimeout time.Duration `yaml:"call_timeout"`
	Silence     time.Duration `yaml:"silence"`
	TestTimeout time.Duration `yaml:"test_timeout"`
}

// A Role is a job that an agent is called to do.
type Role string

// The roles. The megathinker is the developer on every fourth cycle.
const (
	Planner     Role = "planner"
	Developer   Role = "developer"
	Megathinker Role = "megathinker"
	Reviewer    Role = "reviewer"
	Tester      Role = "tester"
	Interviewer Role = "interviewer"
)

// Roles lists every role.
var Roles = []Role{Planner, Developer, Megathinker, Reviewer, Tester, Interviewer}

// Choice is who plays a role. An empty field means the role's default.
type Choice struct {
	Engine string `yaml:"engine"`
	Model  string `yaml:"model"`
	Effort string `yaml:"effort"` // low, medium or high
}

// A Mode says what an agent may do without asking.
type Mode string

// The safety modes, strictest first.
const (
	ModePlan     Mode = "plan"      // changes nothing
	ModeDefault  Mode = "default"   // edits and commands ask
	ModeAutoEdit Mode = "auto_edit" // commands ask
	ModeYolo     Mode = "yolo"
)

var modes = []Mode{ModePlan, ModeDefault, ModeAutoEdit, ModeYolo}
