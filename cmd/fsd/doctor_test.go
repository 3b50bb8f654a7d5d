package main

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"fsd/bot/github/standin"
	"fsd/loop/agent/scripted"
)

func TestDoctorOnABareMachine(t *testing.T) {
	o := newOwner(t)
	o.must(os.Remove(o.tool("bwrap")))
	o.must(os.Remove(o.tool("git")))
	o.write("fsd.db", strings.Repeat("not a database\n", 100))
	o.start("doctor").exits(1, `^FAIL  git .*\n +install git`, `(?s)^FAIL  sandbox .*install.*bubblewrap`, `^FAIL  engine .*npm install`,
		`^FAIL  database .*restore a backup`, `^\w+ +disk .* GB is free`, "^note  App .*\n +`fsd setup` registers one", "4 checks failed")
	if n := o.hub.Counts().Requests; n > 0 {
		t.Errorf("%d requests to GitHub, with no App", n)
	}
}

func TestDoctorOnASoundMachine(t *testing.T) {
	o := newOwner(t)
	o.register(standin.AppConfig{})
	o.write("config.yml", string(scripted.Start(t, scripted.Steps(scripted.Say("OK"))).Settings(t, "claude"))+"github: {webhooks: false}\n")
	o.alice.Commit("main", "Plan", standin.Files{".github/fsd.yml": "", "PLAN.md": "- [ ] Wave\n- [ ] Bow\n"})
	o.start("doctor").exits(0, `^ok +git `, `^ok +sandbox +bubblewrap holds`, `^ok +engine +claude is paid for .* It answered a call`, `^ok +clock`,
		`^ok +permissions`, `^ok +webhooks .*polls`, `^ok +acme/site +PLAN.md has 2 tasks`, `^ok +acme/site +the gate passes .*unit-test`, `^ok +acme/site +the rules`)
	if writes := o.hub.Writes(); len(writes) > 0 {
		t.Errorf("it wrote %v", writes)
	}
}

func TestDoctorGivesEachFaultItsFix(t *testing.T) {
	o := newOwner(t)
	o.register(standin.AppConfig{
		WebhookURL: o.hub.URL + "/nowhere", Events: []string{"issues"},
		Permissions: map[string]string{"contents": "write", "issues": "read", "metadata": "read", "workflows": "write"},
	})
	o.write("config.yml", string(scripted.Start(t, scripted.Steps(scripted.Fail(http.StatusUnauthorized))).Settings(t, "api")))
	o.alice.Commit("main", "Break it", standin.Files{"src/a": "BROKEN\n"})
	o.repo.SetRules("main", standin.Rules{Approvals: 1})
	_, err := o.hub.CreateRepo("acme/typo", standin.Files{".github/fsd.yml": "\nparallels: 2\n"})
	o.must(err)
	o.app.Install("initech").Suspend(true)
	o.must(o.hub.FlushWebhooks(t.Context()))
	o.hub.SetClock(5 * time.Minute)
	o.start("doctor").exits(1,
		`^FAIL  engine +api .*engines.api.key`,
		`^FAIL  clock .*\n +turn on time`,
		`^FAIL  permissions .*checks: write, issues: write.*\n +add that at http`, `^note  permissions .*workflows: write`,
		`^FAIL  events .*issue_comment.*\n +tick that`,
		`^FAIL  webhooks .*did not reach.*\n +see that`,
		`^FAIL  installation +acme has not granted .*\n +accept`, `^FAIL  installation .*suspended on initech\n +lift`,
		`(?s)^FAIL  acme/site +the gate fails.*src/a:1:BROKEN.*mend the default branch`, `^note  acme/site +main has rules.*\n.*approving reviews`,
		`^FAIL  acme/typo .*fsd.yml:2.*"parallel"`)
	if said := o.start("doctor", "--quick", "acme/site").exits(1, "It was not called", "was not run"); strings.Contains(said, "acme/typo") {
		t.Error("it tried a repository that was not named")
	}
}
