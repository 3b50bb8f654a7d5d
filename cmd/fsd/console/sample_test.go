package console

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"fsd/loop"
	"fsd/loop/store"
)

func minutesAgo(n float64) time.Time { return time.Now().Add(-time.Duration(n * float64(time.Minute))) }

func dollars(cost float64) store.Spend { return store.Spend{Cost: cost, Tokens: int64(cost * 90_000)} }

// result reads a step's result as an agent would have written it.
func (d shelf) result(text string) (out loop.Result) {
	d.tb.Helper()
	must(d.tb, json.Unmarshal([]byte(text), &out))
	return out
}

// sample fills the shelf with made-up projects that show every state, and returns the step that is running /p/1/t/csv.
func (d shelf) sample() (developing int64) {
	const github = "https://github.example/acme/ledger"
	d.project(store.Project{ID: "1", Name: "acme/ledger", URL: github, NextRun: minutesAgo(-7*60 - 5)})
	d.project(store.Project{ID: "2", Name: "field-notes", Dir: "/home/me/code/field-notes"})
	cards := []store.Card{
		{Task: "money", Title: "Keep amounts as whole cents", Section: "Core", Stage: loop.StageDone, Spend: dollars(0.84), Started: minutesAgo(200), Finished: minutesAgo(170)},
		{Task: "accounts", Title: "Add accounts with opening balances", Section: "Core", Stage: loop.StageDone, Spend: dollars(1.12), Started: minutesAgo(120), Finished: minutesAgo(95), After: []string{"money"}},
		{Task: "csv", Title: "Import bank exports with decimal commas", Section: "Import", Stage: loop.StageDeveloping, Reason: "the developer is fixing what the tests or the reviewer found", Spend: dollars(1.31), After: []string{"money"}, URL: github + "/issues/14"},
		{Task: "report", Title: "Print a monthly report by category", Section: "Reports", Stage: loop.StageReady, Needs: store.NeedsApproval, Reason: "the change is tested and reviewed", Spend: dollars(0.97), After: []string{"accounts"}, PullURL: github + "/pull/19"},
		{Task: "rates", Title: "Convert between currencies", Section: "Core", Stage: loop.StageWaiting, Needs: store.NeedsAnswer, Reason: "the developer needs a decision", Spend: dollars(0.22), After: []string{"accounts"}},
		{Task: "search", Title: "Search entries by payee and amount", Section: "Reports", Stage: loop.StageChecking, Reason: "the change is being tested and reviewed", Spend: dollars(0.66), After: []string{"accounts"}},
		{Task: "ofx", Title: "Import OFX statements", Section: "Import", Stage: loop.StageStuck, Needs: store.NeedsHelp, Reason: "the tests still fail after 5 fix rounds", Spend: dollars(4.4), After: []string{"money"}},
		{Task: "twice", Title: "Skip entries that were imported before", Section: "Import", Stage: loop.StageQueued, Reason: "it waits for 2 other tasks", After: []string{"csv", "ofx"}},
		{Task: "budgets", Title: "Warn when a category is over budget", Section: "Reports", Stage: loop.StageQueued, Reason: "it waits for 1 other task", After: []string{"report"}},
		{Task: "export", Title: "Export a year for the tax return", Section: "Reports", Stage: loop.StageQueued, Reason: "it waits for 2 other tasks", After: []string{"report", "rates"}},
	}
	for i := range cards {
		cards[i].Project, cards[i].Position = "1", i
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 70 {
		ago := 24 * 60 * random.Float64() * 29
		cards = append(cards, store.Card{
			Project: "2", Task: fmt.Sprint(i), Title: fmt.Sprint("Tidy chapter ", i+1), Stage: loop.StageDone, Position: i,
			Spend: dollars(0.3 + 1.4*random.Float64()), Rounds: random.IntN(5) / 4, Started: minutesAgo(ago + 9), Finished: minutesAgo(ago),
		})
	}
	d.cards(append(cards, store.Card{Project: "2", Task: "index", Title: "Build an index of species", Stage: loop.StageQueued})...)

	step := func(task, kind string, from, to, cost float64) store.Step {
		s := store.Step{Project: "1", Task: task, Kind: kind, State: store.Running, Started: minutesAgo(from), Spend: dollars(cost)}
		if to > 0 {
			s.State, s.Ended = store.Done, minutesAgo(to)
		}
		if cost > 0 {
			s.Engine, s.Model, s.Context, s.Window = "claude", "sonnet", 74_300, 200_000
		}
		return s
	}
	task := loop.Input{Body: "German banks write `1.019,99` and separate columns with `;`."}
	d.step(step("rates", loop.KindDevelop, 40, 38.5, 0.22), loop.Input{}, d.result(`{"Report": {"outcome": "question",
		"summary": "Should an entry keep the rate of **its own day**, or use today's? The brief allows both."}}`))
	d.step(step("search", loop.KindReview, 0.7, 0, 0.11), loop.Input{}, loop.Result{}, store.Event{Kind: "tool", Title: "Read search/query.go"})
	d.step(step("csv", loop.KindDevelop, 9, 5.3, 0.78), task, d.result(`{"Report": {"outcome": "changed", "summary": "Added a layout for each bank."}}`))
	d.step(step("csv", loop.KindReview, 5.2, 4.1, 0.24), loop.Input{}, d.result(`{"Review": {"verdict": "revise", "summary": "The layouts are sound, but amounts lose a cent.", "findings": [
		{"path": "importer/csv.go", "line": 28, "blocking": true, "text": "Going through a float turns 19.99 into 1998 cents."},
		{"path": "importer/layout.go", "line": 9, "blocking": false, "text": "The layouts could be one table."}]}}`))
	const failure = "--- FAIL: TestDecimalComma (0.00s)\n    csv_test.go:6: got [{101998}], <nil>\nFAIL\nFAIL\tledger/importer\t0.012s"
	d.step(step("csv", loop.KindTest, 5.2, 4.9, 0), loop.Input{}, loop.Result{Gate: &loop.GateResult{Runs: []loop.Run{
		{Command: "go vet ./...", Passed: true, Took: 3 * time.Second}, {Command: "go test ./...", Took: 14 * time.Second, Output: failure},
	}}}, store.Event{Kind: "tool", Title: "go test ./..."}, store.Event{Kind: "output", Title: "go test ./...", Text: failure})
	task.Purpose = loop.Fix
	developing = d.step(step("csv", loop.KindDevelop, 1.8, 0, 0.29), task, loop.Result{},
		store.Event{Kind: "prompt", Title: "developer on claude sonnet", Text: "Fix what the tests and the reviewer found."},
		store.Event{Kind: "text", Text: "The test and the reviewer point at one fault: amounts pass through a `float64`, so **19.99 becomes 1998 cents**. I'll see what the money package offers."},
		store.Event{Kind: "tool", Title: "Read money/parse.go"},
		store.Event{Kind: "output", Text: "package money\n\n// Parse reads an amount exactly.\nfunc Parse(text string, decimal rune) (int64, error) {\n}"},
		store.Event{Kind: "tool", Title: "Run rg -n ParseFloat", Text: "rg -n ParseFloat"},
		store.Event{Kind: "output", Text: "importer/csv.go:28: amount, _ := strconv.ParseFloat(row[layout.Amount], 64)"},
		store.Event{Kind: "text", Text: "`money.Parse` reads amounts exactly, and this is the only float left."},
		store.Event{Kind: "tool", Title: "Edit importer/csv.go", Text: "-amount, _ := strconv.ParseFloat(row[layout.Amount], 64)\n+cents, err := money.Parse(row[layout.Amount], layout.Decimal)"},
		store.Event{Kind: "prompt", Title: "a correction", Text: "Name the line in the error too, please."},
		store.Event{Kind: "text", Text: "Will do: a bad amount now fails with `line 7: …` instead of counting as zero."},
		store.Event{Kind: "tool", Title: "Edit importer/csv.go", Text: "+return nil, fmt.Errorf(\"line %d: %w\", line, err)"},
		store.Event{Kind: "tool", Title: "Run go test ./importer", Text: "go test ./importer"},
		store.Event{Kind: "output", Text: "ok  \tledger/importer\t0.014s"},
	)
	diff, err := os.ReadFile("testdata/import.diff")
	must(d.tb, err)
	must(d.tb, d.Store().Put(d.tb.Context(), "1", loop.ChangesKey("csv"), loop.Changes{Diff: string(diff), Live: true}))
	spender := d.step(step("money", loop.KindDevelop, 200, 190, 0), loop.Input{}, loop.Result{})
	must(d.tb, d.Store().Meter(d.tb.Context(), spender, store.Meter{Delta: dollars(9.52)}))
	return developing
}
