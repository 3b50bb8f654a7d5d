package bot_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
)

// onePlan is a repository that has opted in, with one task.
var onePlan = standin.Files{".github/fsd.yml": "", "PLAN.md": "- [ ] Greet\n"}

// quiet waits for the bot to do all that webhooks have asked of it, with no sweep.
func quiet(w *bottest.World, what string, done func() bool) {
	w.Await(what, done)
	w.Until("the bot is idle", func() bool { idle, _ := w.Store.Idle(context.Background()); return idle })
}

// labelToTick takes a plan's task from its label to its tick, and returns the requests that took.
func labelToTick(w *bottest.World) standin.Counts {
	w.Pace() // writes within one second would leave timestamps, and so ETags, as they were
	// The webhooks of fsd's own checks bring a look, which is asked for by hand here:
	// on a busy machine they can come after the approval, and bring one more.
	w.Hub.FilterWebhooks(func(hook standin.Webhook) int {
		if strings.HasPrefix(hook.Event, "check_") {
			return 0
		}
		return 1
	})
	w.Start()
	w.Settle()
	w.Hub.ResetCounts()
	w.Alice.Label(1, "fsd")
	quiet(w, "it is ready", func() bool { return says(w, 1, "**Ready.**") })
	w.Poke()
	w.Alice.Comment(w.Repo.Pulls()[0].Number, "/approve")
	quiet(w, "it is ticked", func() bool { return strings.Contains(w.Repo.Issue(2).Body, "1 of 1 task done") })
	return w.Hub.Counts()
}

func TestATaskTakesFewRequests(t *testing.T) {
	t.Parallel()
	w := bottest.New(t, onePlan)
	if c := labelToTick(w); c.Writes > 15 || c.Counted > 50 {
		t.Errorf("%+v, want at most 15 writes and 50 counted:\n%s", c, counted(w))
	}
}

func counted(w *bottest.World) (text string) {
	for _, r := range w.Hub.Requests() {
		if r.Status != 304 {
			text += r.String() + "\n"
		}
	}
	return text
}

func TestAnIdleSweepCostsNoQuota(t *testing.T) {
	t.Parallel()
	w := bottest.New(t, onePlan)
	for i := range 3 {
		w.AddRepo(fmt.Sprint("acme/idle", i), onePlan)
	}
	w.Start()
	w.Settle()
	w.Alice.Label(1, "fsd")
	w.Settle()
	w.Hub.ResetCounts()
	w.Settle()
	if c := w.Hub.Counts(); c.Requests == 0 || c.Counted > 0 {
		t.Errorf("%+v:\n%s", c, counted(w))
	}
}

func TestTheScheduleFiresByItself(t *testing.T) {
	t.Parallel()
	w := bottest.New(t, standin.Files{".github/fsd.yml": "schedule: '@every 1s'\ntimezone: Asia/Tokyo\n", "PLAN.md": "- [ ] Greet\n"})
	w.Hub.WebhooksOff()
	w.Start()
	w.Await("the cycle has ended", func() bool { return says(w, 2, "The cycle took up 1 task") })
	if len(w.Repo.Pulls()) != 1 {
		t.Errorf("the pull requests are %v", w.Repo.Pulls())
	}
}
