package console

import (
	"context"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/config"
)

func TestTheConsoleSteersTheRealBot(t *testing.T) {
	hub, err := standin.Start(standin.Options{Refused: func(err error) { t.Error(err) }})
	must(t, err)
	t.Cleanup(hub.Close)
	w := bottest.On(t, hub, standin.Files{config.RepoFile: "", "PLAN.md": "- [ ] Greet\n"})
	w.Start()
	w.Settle()
	server, err := Start(context.Background(), Options{Drivers: []Driver{w.Bot}, Machine: func() (config.Machine, error) { return w.Machine, nil }})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	page := (&site{TB: t, Server: server, base: "http://" + server.host}).tab()

	page.click(`nav a[href="/p/` + w.ID() + `"]`)
	page.shows(`[aria-label="Queued"]`, "Greet")
	page.click(`[value="run"]`)
	page.shows(`[aria-label="Waiting"]`, "Greet", "Needs approval")
	page.click(".card")
	page.shows(".actions", "Review on GitHub")
	page.write(".steer textarea", "do: echo politely >src/greet.txt\r")
	pull := w.Repo.Pulls()[0].Number
	w.Await("the correction is pushed", func() bool { return w.Repo.File(w.Repo.Pull(pull).Head, "src/greet.txt") == "politely\n" })
	w.Settle()
	page.click(`a[href$="tab=changes"]`)
	page.shows(".file", "src/greet.txt", "politely")
	w.Alice.Comment(pull, "/approve")
	page.shows(".head .pill", "Done")
	if log := w.Errors.String(); log != "" {
		t.Error(log)
	}
}
