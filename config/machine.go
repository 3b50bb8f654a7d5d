// Package config reads the machine's settings and a repository's.
//
// The machine's settings ([Machine]) belong to whoever runs fsd, and may name
// commands, keys and hosts. A repository's ([Repo]) belong to its writers: they
// may tighten the machine's limits, never loosen them, and name nothing that
// runs on the host.
//
// [Load] reads the machine's (load.go), and [Machine.ForRepo] lays a
// repository's over them (forrepo.go). Both go through one strict decoder
// (decode.go, check.go), which remembers where each value came from, for errors
// and for [Machine.Settings] (show.go), which hides secrets (secrets.go). [Set]
// changes the file in place (edit.go).
package config

import "time"

// Machine is the settings of one installation of fsd, with defaults filled in.
type Machine struct {
	// File is where the settings are kept, and StateDir where fsd keeps its
	// database, mirrors, clones and caches.
	File     string `yaml:"-"`
	StateDir string `yaml:"-"`

	Listen      string `yaml:"listen"`  // webhooks and health checks
	Console     string `yaml:"console"` // the console and metrics
	DatabaseURL string `yaml:"database_url"`
	GitHub      GitHub `yaml:"github"`
	// Lease is how long a machine of a fleet may be silent before others take over its work.
	Lease time.Duration `yaml:"lease"`

	// Engine names the engine of every role that names none. Empty means the
	// first one found on the machine.
	Engine  string            `yaml:"engine"`
	Engines map[string]Engine `yaml:"engines"`
	Roles   map[Role]Choice   `yaml:"roles"`
	// SecondVendor is the owner's consent to send code to a second vendor, for
	// reviews and for criticism of plans.
	SecondVendor bool `yaml:"second_vendor"`

	Mode     Mode                 `yaml:"mode"` // empty: yolo in a sandbox, default outside
	Sandbox  Sandbox              `yaml:"sandbox"`
	MCP      map[string]MCPServer `yaml:"mcp"`
	Skills   []string             `yaml:"skills"` // ids of the skills that are switched on
	Parallel int                  `yaml:"parallel"`
	Budget   Budget               `yaml:"budget"`

	// Allow lists the "owner/name" patterns that fsd serves; empty means all.
	Allow []string   `yaml:"allow"`
	Repos []RepoRule `yaml:"repos"`

	AlertURL string `yaml:"alert_url"` // told of expired logins and spent budgets
	CAFile   string `yaml:"ca_file"`   // trusted beside the system's roots
	DiskGB   int    `yaml:"disk_gb"`   // cap on the state folder

	Notes []string `yaml:"-"` // what the owner should know, but is no mistake

	sources  map[string]source // by the setting's path; the rest are defaults
	agentCmd bool              // --agent-cmd plays every role, whatever a repository says
}

// GitHub says which App fsd is, and how fast it may write.
type GitHub struct {
	URL             string        `yaml:"url"` // the API's base URL
	AppID           int64         `yaml:"app_id"`
	PrivateKeyFile  string        `yaml:"private_key_file"`
	WebhookSecret   string        `yaml:"webhook_secret"`
	Webhooks        bool          `yaml:"webhooks"` // false: the sweep alone runs the bot
	Sweep           time.Duration `yaml:"sweep"`
	WritesPerMinute int           `yaml:"writes_per_minute"`
	WritesPerHour   int           `yaml:"writes_per_hour"`
}

// Engine says how to run one agent program, or reach one model API.
type Engine struct {
	// Kind is claude, codex, gemini, acp, command or api. It defaults to the engine's name.
	Kind        string            `yaml:"kind"`
	Command     string            `yaml:"command"`
	Env         map[string]string `yaml:"env"`
	BaseURL     string            `yaml:"base_url"`
	Key         string            `yaml:"key"`     // filled from KeyEnv, or the vendor's usual variable
	KeyEnv      string            `yaml:"key_env"` // the variable that holds the key
	Model       string            `yaml:"model"`   // the everyday model
	StrongModel string            `yaml:"strong_model"`
	Context     int               `yaml:"context"` // in tokens, where the engine doesn't say
	Price       Price             `yaml:"price"`
	Fallback    string            `yaml:"fallback"` // the engine to use while this one's quota is spent
	Hosts       []string          `yaml:"hosts"`    // further hosts that the program must reach

	// Implied marks an entry for claude, codex or gemini that the owner never
	// wrote or named: the program may not be installed.
	Implied bool `yaml:"-"`
}

// Price is in dollars for a million tokens.
type Price struct {
	Input      float64 `yaml:"input"`
	Cached     float64 `yaml:"cached"`
	CacheWrite float64 `yaml:"cache_write"`
	Output     float64 `yaml:"output"`
}

// Sandbox says what contains agents and tests, and what they may reach.
type Sandbox struct {
	// Kind is auto, bubblewrap, container, sandbox-exec or none. "sandbox: none" is short for it.
	Kind    string   `yaml:"kind"`
	Image   string   `yaml:"image"`   // for the container kind
	Runtime string   `yaml:"runtime"` // docker or podman; empty: whichever is installed
	Hosts   []string `yaml:"hosts"`   // further hosts that the proxy lets through
	// Registries lets through the registries that this machine's package managers use.
	Registries  bool         `yaml:"registries"`
	Credentials []Credential `yaml:"credentials"`
	Paths       []string     `yaml:"paths"` // further toolchain folders, read-only
	MemoryMB    int          `yaml:"memory_mb"`
	Processes   int          `yaml:"processes"`
	CAFile      string       `yaml:"-"` // the machine's
}

// Credential is what the proxy adds to downloads from a private package registry.
type Credential struct {
	URL      string `yaml:"url"`
	Username string `yaml:"username"` // empty: Password is a bearer token
	Password string `yaml:"password"`
}

// MCPServer is a command that runs in the task's sandbox, or a URL.
type MCPServer struct {
	Command string            `yaml:"command"`
	Args    []string          `yaml:"args"`
	Env     map[string]string `yaml:"env"`
	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
}

// RepoRule is the owner's say over the repositories that match a pattern.
type RepoRule struct {
	Match     string `yaml:"match"`
	Image     string `yaml:"image"`
	Defaults  Repo   `yaml:"defaults"`  // used where the repository is silent
	Overrides Repo   `yaml:"overrides"` // used whatever the repository says
}
