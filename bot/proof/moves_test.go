package proof

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"fsd/bot/github/standin"
)

// A picker makes several choices out of one number.
type picker struct{ n int }

func (p *picker) upTo(n int) int {
	i := p.n % n
	p.n = p.n/n + 7*i
	return i
}

// pick returns one of from, or the zero value if it is empty.
func pick[T any](p *picker, from ...T) (one T) {
	if len(from) == 0 {
		return one
	}
	return from[p.upTo(len(from))]
}

// An act is a kind of move. Whoever may not do it is refused by the stand-in.
type act struct {
	name   string
	weight int
	do     func(s *simulation, who standin.Actor, p *picker)
}

var acts = []act{
	{"starts an issue", 4, func(s *simulation, who standin.Actor, p *picker) { s.label(who, s.open(who, p)) }},
	{"opens an issue", 2, func(s *simulation, _ standin.Actor, p *picker) { s.open(s.Mallory, p) }},
	{"labels", 5, func(s *simulation, who standin.Actor, p *picker) { s.label(who, s.issue(p).Number) }},
	{"unlabels", 2, func(s *simulation, who standin.Actor, p *picker) { who.Unlabel(s.issue(p).Number, "fsd") }},
	{"edits an issue", 4, (*simulation).edit},
	{"closes", 3, func(s *simulation, who standin.Actor, p *picker) {
		who.CloseAs(s.thread(p), pick(p, "completed", "not_planned"))
	}},
	{"reopens", 3, (*simulation).reopen},
	{"runs a cycle", 3, func(s *simulation, who standin.Actor, _ *picker) { s.say(who, 3, "/fsd run") }},
	{"commands", 6, func(s *simulation, who standin.Actor, p *picker) {
		s.say(who, s.thread(p), "/fsd "+pick(p, "stop", "retry", "retry", "pause", "resume", "resume", "status", "dance"))
	}},
	{"corrects", 7, func(s *simulation, who standin.Actor, p *picker) { s.say(who, s.thread(p), s.correction(who, p)) }},
	{"includes", 1, (*simulation).include},
	{"approves", 10, func(s *simulation, who standin.Actor, p *picker) {
		pull := s.pull(p)
		s.say(who, pull.Number, pick(p, "/approve", "/approve", "/approve stack", fmt.Sprintf("/approve %.7s", pull.Head)))
	}},
	{"approves all", 0, func(s *simulation, who standin.Actor, _ *picker) {
		for _, pull := range s.openPulls() {
			s.say(who, pull.Number, "/approve")
		}
	}},
	{"cancels", 2, func(s *simulation, who standin.Actor, p *picker) { s.say(who, s.pull(p).Number, "/approve cancel") }},
	{"reviews", 5, (*simulation).review},
	{"rewrites a comment", 3, (*simulation).rewrite},
	{"pushes", 4, func(s *simulation, who standin.Actor, p *picker) { s.push(who, s.pull(p).HeadRef, "", p) }},
	{"force-pushes", 3, func(s *simulation, who standin.Actor, p *picker) {
		s.push(who, s.pull(p).HeadRef, pick(p, "main", "parent"), p)
	}},
	{"pushes to main", 3, func(s *simulation, who standin.Actor, p *picker) { s.push(who, "main", "", p) }},
	{"rewrites the plan", 4, (*simulation).replan},
	{"merges", 2, func(s *simulation, who standin.Actor, p *picker) {
		s.baseMoved = s.era
		pull := s.pull(p)
		for _, method := range []string{"merge", "squash", "rebase"} {
			if who.Try(func(who standin.Actor) { who.Merge(pull.Number, method) }) == nil {
				break
			}
		}
	}},
	{"sees bob lose access", 1, func(s *simulation, _ standin.Actor, _ *picker) {
		s.Repo.AddUser("bob", standin.Read)
		s.demoted = min(s.demoted, s.era)
		s.calm()
	}},

	{"sees webhooks go astray", 3, func(s *simulation, _ standin.Actor, p *picker) {
		if times := p.upTo(3); times == 1 {
			s.Hub.HoldWebhooks() // they come late, and backwards
		} else {
			s.Hub.FilterWebhooks(func(standin.Webhook) int { return times })
		}
	}},
	{"sees reads lag", 4, func(s *simulation, _ standin.Actor, p *picker) {
		s.weather.add(spell{fault: standin.Fault{Stale: true}, skip: p.upTo(12), count: 1 + p.upTo(30)})
	}},
	{"sees replies get lost", 4, func(s *simulation, _ standin.Actor, p *picker) {
		fault := pick(p, standin.Fault{Status: http.StatusBadGateway}, standin.Fault{Hangup: true})
		s.weather.add(spell{fault: fault, writes: true, after: true, skip: p.upTo(6), count: 1 + p.upTo(3)})
	}},
	{"sees GitHub fail", 3, func(s *simulation, _ standin.Actor, p *picker) {
		s.weather.add(spell{fault: standin.Fault{Status: http.StatusInternalServerError}, writes: p.upTo(2) == 0, skip: p.upTo(16), count: 1 + p.upTo(8)})
	}},
	{"sees a rate limit", 1, func(s *simulation, _ standin.Actor, p *picker) {
		fault := standin.Fault{Status: pick(p, http.StatusForbidden, http.StatusTooManyRequests), RetryAfter: time.Second, Exhausted: p.upTo(2) == 0}
		s.weather.add(spell{fault: fault, writes: p.upTo(2) == 0, skip: p.upTo(6), count: 1})
	}},
	{"sees tokens expire", 1, func(s *simulation, _ standin.Actor, _ *picker) { s.Hub.ExpireTokens() }},
	{"sees a crash", 3, func(s *simulation, _ standin.Actor, p *picker) {
		github, store, _ := s.plug.counts()
		at := pick(p, point{false, github + p.upTo(6), p.upTo(2) == 0}, point{true, store + p.upTo(40), p.upTo(2) == 0})
		s.plug.pullWhen(func(p point) bool { return p == at })
	}},
	{"sees the disk lost", 1, func(s *simulation, _ standin.Actor, _ *picker) {
		s.calm()
		s.Wipe()
		s.Start()
	}},
}

// needPull names the acts that take an open pull request.
var needPull = []string{"approves", "cancels", "reviews", "pushes", "force-pushes", "merges"}

// word returns a word that has not been used. An outsider's is poison until a writer vouches for it.
func (s *simulation) word(who standin.Actor) string {
	if s.words++; s.isWriter(who.Login) {
		return fmt.Sprintf("word%dx", s.words)
	}
	return fmt.Sprintf("poison%dx", s.words)
}

func (s *simulation) issue(p *picker) standin.Issue {
	return pick(p, slices.DeleteFunc(s.Repo.Issues(), func(is standin.Issue) bool { return is.HasLabel("fsd:plan") })...)
}

func (s *simulation) pull(p *picker) standin.Pull { return pick(p, s.openPulls()...) }

// thread picks an issue or, as often, an open pull request.
func (s *simulation) thread(p *picker) int {
	if n := s.pull(p).Number; n != 0 && p.upTo(2) == 0 {
		return n
	}
	return s.issue(p).Number
}

// change is a command for the scripted agent. A file's text may fail the tests or the review, alone or with another.
func (s *simulation) change(who standin.Actor, p *picker) string {
	word := s.word(who)
	return fmt.Sprintf("do: echo %s %s > src/%s.txt", word, pick(p, "fine", "fine", "fine", "fine", "CLASH", "CLASH", "BROKEN", "UGLY"), pick(p, word, word, "shared"))
}

func (s *simulation) correction(who standin.Actor, p *picker) string {
	return pick(p, s.change(who, p), s.change(who, p), "Why "+s.word(who)+"?")
}

func (s *simulation) open(who standin.Actor, p *picker) int {
	body := s.change(who, p) + pick(p, "\nfix: sed -i 's/BROKEN//; s/UGLY//; s/CLASH//' src/*", "")
	n := who.OpenIssue(s.word(who), body)
	s.note("    #%d %q", n, body)
	return n
}

func (s *simulation) label(who standin.Actor, n int) {
	is := s.Repo.Issue(n)
	if who.Label(n, "fsd"); s.isWriter(who.Login) && !is.HasLabel("fsd") {
		s.asked[n], s.vouched = true, s.vouched+is.Title+" "+is.Body+" "
	}
	s.note("    #%d", n)
}

func (s *simulation) edit(who standin.Actor, p *picker) {
	is := s.Repo.Issue(s.thread(p))
	if is.Author == s.Mallory.Login {
		who = s.Mallory
	}
	s.note("    #%d, as %s", is.Number, who.Login)
	switch p.upTo(3) {
	case 0:
		who.EditIssue(is.Number, s.word(who), "")
	case 1:
		who.EditIssue(is.Number, "", s.word(who)+"\n"+is.Body)
	default:
		who.EditIssue(is.Number, "", s.change(who, p))
	}
	// A writer who edits an issue answers for all that it then says.
	if now := s.Repo.Issue(is.Number); s.isWriter(who.Login) {
		s.vouched += now.Title + " " + now.Body + " "
	}
}

func (s *simulation) reopen(who standin.Actor, p *picker) {
	var closed []int
	for n := 1; s.Repo.Issue(n).Number != 0; n++ {
		if !s.Repo.Issue(n).Open && !s.Repo.Pull(n).Merged {
			closed = append(closed, n)
		}
	}
	n := pick(p, closed...)
	s.note("    #%d", n)
	s.reopened.Store(n, true)
	who.Reopen(n)
}

func (s *simulation) say(who standin.Actor, n int, text string) {
	if id := who.Comment(n, text); id != 0 {
		s.note("    #%d i%d %q", n, id, text)
		s.hear(&remark{key: fmt.Sprint("i", id), id: id, on: n, who: who.Login, text: text})
	}
}

func (s *simulation) include(who standin.Actor, p *picker) {
	r := pick(p, slices.DeleteFunc(slices.Clone(s.remarks), func(r *remark) bool { return r.byWriter || r.verdict != "" })...)
	if r == nil {
		return
	}
	if s.isWriter(who.Login) {
		s.vouched += r.text + " "
	}
	s.say(who, r.on, fmt.Sprintf("/fsd include #issuecomment-%d", r.id))
}

func (s *simulation) review(who standin.Actor, p *picker) {
	n, verdict := s.pull(p).Number, pick(p, "APPROVE", "APPROVE", "REQUEST_CHANGES", "COMMENT")
	text := s.correction(who, p)
	id := who.Review(n, verdict, text)
	for _, v := range s.Repo.Reviews(n) {
		if v.ID == id {
			s.note("    #%d r%d %s of %.7s %q", n, id, verdict, v.Commit, text)
			s.hear(&remark{key: fmt.Sprint("r", id), id: id, on: n, who: who.Login, text: text, verdict: verdict, commit: v.Commit})
		}
	}
}

// rewrite edits or deletes a person's comment. Its author does, or a writer makes an approval of it.
func (s *simulation) rewrite(_ standin.Actor, p *picker) {
	r := pick(p, slices.DeleteFunc(slices.Clone(s.remarks), func(r *remark) bool { return r.verdict != "" })...)
	if r == nil {
		return
	}
	r.changed = min(r.changed, s.era)
	how := p.upTo(3)
	s.note("    %s, in way %d", r.key, how)
	_ = s.Alice.Try(func(alice standin.Actor) { // it may have been deleted
		switch how {
		case 0:
			alice.EditComment(r.id, "/approve")
		case 1:
			alice.DeleteComment(r.id)
		}
	})
	if how == 2 {
		_ = s.Repo.As(r.who).Try(func(author standin.Actor) { author.EditComment(r.id, "Why "+s.word(author)+"?") })
	}
}

// push adds a commit to a branch or, given what to put it onto, replaces the branch.
func (s *simulation) push(who standin.Actor, branch, onto string, p *picker) {
	old := s.Repo.Head(branch)
	if old == "" {
		return
	}
	s.words++
	own := fmt.Sprintf("src/hand%d.txt", s.words)
	files := standin.Files{own: pick(p, "fine\n", "fine\n", "CLASH\n")}
	if p.upTo(3) == 0 {
		files["src/shared.txt"] = own + "\n"
	}
	if branch == "main" {
		s.baseMoved = s.era
	}
	var commit string
	switch presented := s.wasPresented(branch, old); {
	case onto == "":
		commit = who.Commit(branch, "Add "+own, files)
	case onto == "parent" && len(s.Repo.Log(old)[0].Parents) > 0: // it takes the last commit back
		onto, files = s.Repo.Log(old)[0].Parents[0], nil
		fallthrough
	default:
		if commit = who.ForcePush(branch, onto, "Add "+own, files); commit != "" && presented && commit != old {
			s.dropped.Store(branch+" "+old, true)
		}
	}
	s.note("    %s from %.7s to %.7s, onto %q: %v", branch, old, commit, onto, files)
	if commit != "" && files != nil {
		s.handiwork = append(s.handiwork, handiwork{branch, commit, own})
	}
}

var chores = []string{"Sweep some floors", "Mend his roof", "Feed our chickens", "Polish every window"}

// replan adds, removes, rewords, moves, ticks or unticks a task. It changes one line of the plan as that now reads.
func (s *simulation) replan(who standin.Actor, p *picker) {
	lines := slices.Collect(strings.Lines(s.Repo.File("main", "PLAN.md")))
	switch i, how := p.upTo(max(1, len(lines))), p.upTo(6); {
	case how == 0 || len(lines) == 0:
		if chore := pick(p, chores...); !strings.Contains(strings.Join(lines, ""), chore) {
			lines = append(lines, "- [ ] "+chore+"\n")
		}
	case how == 1:
		lines = slices.Delete(lines, i, i+1)
	case how == 2:
		lines[i] = strings.Replace(lines[i], "\n", " again\n", 1)
	case how == 3:
		slices.Reverse(lines)
	default:
		lines[i] = strings.NewReplacer("[ ]", "[x]", "[x]", "[ ]").Replace(lines[i])
	}
	s.note("    %q", lines)
	who.Commit("main", "Change the plan", standin.Files{"PLAN.md": strings.Join(lines, "")})
}
