package bot_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
	"fsd/loop/tooltest"
)

func TestABaseThatKeepsMovingIsWaitedOut(t *testing.T) {
	t.Parallel()
	w := bottest.New(t, nil)
	// On any base but the first, the gate waits for the test.
	gate := fmt.Sprintf("#!/bin/sh\n[ ! -f busy.txt ] || until [ -e %s/go ]; do sleep 0.02; done\n", w.Machine.Sandbox.Paths[0])
	w.Alice.Commit("main", "Slow the tests", standin.Files{"unit-test": gate})
	w.Start()
	issue := w.Alice.OpenIssue("Greet", "", "fsd")
	w.Settle()
	for i := range 5 {
		w.Bob.Commit("main", "Keep busy", standin.Files{"busy.txt": fmt.Sprint(i)})
		if i == 0 {
			w.Alice.Comment(issue+1, "/approve")
		}
		w.Look()
	}
	w.Signal("go")
	w.Settle()
	if !says(w, issue, "waits for a quiet base") || w.Repo.Pull(issue+1).Merged {
		t.Fatalf("it did not wait: %+v", w.Repo.Comments(issue))
	}
	w.Alice.Comment(issue, "/fsd retry")
	if w.Settle(); !w.Repo.Pull(issue + 1).Merged {
		t.Errorf("a person's word did not land it: %+v", w.Repo.Comments(issue))
	}
}

func TestAProjectWhoseTestsNeedPostgreSQL(t *testing.T) {
	t.Parallel()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		found = []string{tooltest.Program(t, "initdb")}
	}
	settings := fmt.Sprintf(`env: {PG: %s, PGHOST: localhost, PGUSER: postgres}
services:
  - run: $PG/initdb --no-sync -U postgres /tmp/pg && exec $PG/postgres -D /tmp/pg -k /tmp -F
    ready: $PG/pg_isready
test: $PG/psql -v ON_ERROR_STOP=1 -f src/schema.sql
`, filepath.Dir(found[0]))
	w := bottest.New(t, standin.Files{".github/fsd.yml": settings})
	w.Start()
	// The gate could not make the table again if it had the agent's database.
	issue := w.Alice.OpenIssue("Store greetings", "do: echo 'CREATE TABLE greeting (text text);' > schema && $PG/psql -f schema && mv schema src/schema.sql", "fsd")
	w.Settle()
	steps := w.Steps(issue)
	if !says(w, issue, "**Ready.**") || steps[1].Kind != loop.KindTest || steps[1].State != store.Done || !steps[1].Out.Gate.Passed() {
		t.Errorf("%+v", w.Repo.Comments(issue))
	}
}
