package loop

import (
	"strings"
	"testing"
)

func TestNext(t *testing.T) {
	// Each case starts from a change that is tested and reviewed.
	for name, c := range map[string]struct {
		change  func(*Facts)
		action  Action
		purpose Purpose
		reason  string
	}{
		"tested and reviewed":             {func(*Facts) {}, Ready, "", ""},
		"not begun":                       {func(f *Facts) { f.Started = false }, Develop, Build, ""},
		"a stop ends even a running call": {func(f *Facts) { f.Stopped, f.Working = "closed", Build }, Stopped, "", "closed"},
		"a pause lets a call finish":      {func(f *Facts) { f.Paused, f.Working = true, Fix }, Develop, Fix, ""},
		"a pause starts nothing":          {func(f *Facts) { f.Paused, f.Feedback = true, 1 }, Paused, "", ""},
		"a quota is waited out":           {func(f *Facts) { f.Postponed, f.Failed = "quota", "crash" }, Postponed, "", "quota"},
		"failures need a person":          {func(f *Facts) { f.Failed, f.Feedback = "crash", 1 }, Stuck, "", "crash"},
		"whose word gives another try":    {func(f *Facts) { f.Failed, f.Feedback, f.NewFeedback = "crash", 1, true }, Develop, Correct, ""},
		"plan mode sketches first":        {func(f *Facts) { f.Unagreed, f.Started = true, false }, Develop, Sketch, ""},
		"then proposes":                   {func(f *Facts) { f.Unagreed, f.Proposed = true, true }, Propose, "", ""},
		"and sketches again if told to":   {func(f *Facts) { f.Unagreed, f.Proposed, f.Feedback = true, true, 1 }, Develop, Sketch, ""},
		"a question waits":                {func(f *Facts) { f.Asked = true }, Ask, "", "decision"},
		"for its answer":                  {func(f *Facts) { f.Asked, f.Feedback = true, 1 }, Develop, Correct, ""},
		"an empty change is never ready":  {func(f *Facts) { f.Empty = true }, Ask, "", "changed nothing"},
		"a rejected change is redone":     {func(f *Facts) { f.Redo = "a secret" }, Develop, Redo, ""},
		"a call cut short goes on":        {func(f *Facts) { f.Unfinished = true }, Develop, Continue, ""},
		"a clean update needs no agent":   {func(f *Facts) { f.Behind, f.Capped = "moved", "budget" }, Update, "", "moved"},
		"a conflict does":                 {func(f *Facts) { f.Behind, f.Conflicts = "moved", []string{"a"} }, Develop, Resolve, ""},
		"what can't be pushed is stuck":   {func(f *Facts) { f.Barred, f.Gate = "ci.yml", Unknown }, Stuck, "", "`ci.yml`"},
		"until it is corrected":           {func(f *Facts) { f.Barred, f.Feedback = "ci.yml", 1 }, Develop, Correct, ""},
		"untested":                        {func(f *Facts) { f.Gate = Unknown }, Check, "", ""},
		"unreviewed":                      {func(f *Facts) { f.Review = Pending }, Check, "", ""},
		"unproved":                        {func(f *Facts) { f.Proving = true }, Check, "", ""},
		"an objection waits for the gate": {func(f *Facts) { f.Gate, f.Review = Pending, Red }, Check, "", ""},
		"and is then fixed":               {func(f *Facts) { f.Review = Red }, Develop, Fix, ""},
		"a red gate asks about the base":  {func(f *Facts) { f.Gate = Red }, CheckBase, "", ""},
		"and is then fixed too":           {func(f *Facts) { f.Gate, f.Base = Red, Green }, Develop, Fix, ""},
		"a red base gets one round":       {func(f *Facts) { f.Gate, f.Base = Red, Red }, Develop, Fix, ""},
		"and no second":                   {func(f *Facts) { f.Gate, f.Base, f.TriedOnRed = Red, Red, true }, Stuck, "", "base too"},
		"rounds are capped":               {func(f *Facts) { f.Review, f.Rounds = Red, 5 }, Stuck, "", "still objects after 5 fix rounds"},
		"but not a person's corrections":  {func(f *Facts) { f.Feedback, f.Rounds = 1, 5 }, Develop, Correct, ""},
		"money caps even those":           {func(f *Facts) { f.Feedback, f.NewFeedback, f.Capped = 1, true, "budget" }, Stuck, "", "budget"},
		"and a review":                    {func(f *Facts) { f.Review, f.Capped = Unknown, "budget" }, Stuck, "", "budget"},
		"but not what is paid for":        {func(f *Facts) { f.Capped = "budget" }, Ready, "", ""},
		"a failed check is run again":     {func(f *Facts) { f.CI = "lint" }, Update, Repair, ""},
		"then repaired":                   {func(f *Facts) { f.CI, f.CIRerun = "lint", true }, Develop, Repair, ""},
		"unless the cause is elsewhere":   {func(f *Facts) { f.CI, f.CIRerun, f.CIDisputed = "lint", true, true }, Stuck, "", "`lint`"},
	} {
		f := Facts{Started: true, Gate: Green, Review: Green, MaxRounds: 5}
		c.change(&f)
		if d := Next(f); d.Action != c.action || d.Purpose != c.purpose || d.Reason == "" || !strings.Contains(d.Reason, c.reason) {
			t.Errorf("%s: got %+v, want %s %s %q", name, d, c.action, c.purpose, c.reason)
		}
	}
}
