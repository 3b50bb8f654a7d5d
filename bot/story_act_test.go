package bot_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"fsd/bot/github/standin"
	"fsd/loop/store"
)

// act does what a story says that a person does.
func (s *story) act(who standin.Actor, verb string, args []string) {
	n, _ := strconv.Atoi(args[0])
	remember := func(id int64) { s.vars["last"] = fmt.Sprint(id) }
	switch args = append(args, "", ""); verb {
	case "opens":
		who.OpenIssue(args[0], args[1])
	case "starts": // opens, with the label
		who.OpenIssue(args[0], args[1], "fsd")
	case "labels":
		who.Label(n, "fsd")
	case "tags":
		who.Label(n, args[1])
	case "unlabels":
		who.Unlabel(n, "fsd")
	case "edits":
		who.EditIssue(n, args[1], args[2])
	case "closes":
		if args[1] == "" {
			who.Close(n)
		} else {
			who.CloseAs(n, args[1])
		}
	case "reopens":
		who.Reopen(n)
	case "says":
		remember(who.Comment(n, args[1]))
	case "rewrites":
		who.EditComment(int64(n), args[1])
	case "locks":
		who.Lock(n, args[1] != "no")
	case "updates": // a pull request, by the button
		who.UpdateBranch(n)
	case "deletes":
		who.DeleteComment(int64(n))
	case "reviews": // N EVENT BODY [PATH:TEXT]...
		var inline []standin.Inline
		for _, arg := range args[3 : len(args)-2] {
			path, text, _ := strings.Cut(arg, ":")
			inline = append(inline, standin.Inline{Path: path, Line: 1, Body: text})
		}
		remember(who.Review(n, args[1], args[2], inline...))
	case "replies": // in the first thread
		remember(who.Reply(n, s.Repo.ReviewComments(n)[0].ID, args[1]))
	case "commits":
		s.vars["head"] = who.Commit(s.branch(args[0]), "Change things by hand", s.files(args[1:len(args)-2]))
	case "replaces": // a branch, by a force-push
		s.vars["head"] = who.ForcePush(s.branch(args[0]), "main", "Start again", s.files(args[1:len(args)-2]))
	case "proposes": // BRANCH BODY
		who.OpenPull(args[0], "main", "By hand", args[1])
	case "merges":
		who.Merge(n, args[1])
	case "reports": // BRANCH NAME STATE
		who.SetStatus(s.Repo.Head(s.branch(args[0])), args[1], args[2])
	default:
		s.t.Fatalf("nobody %s", verb)
	}
}

// happen does what a story says that befalls the world.
func (s *story) happen(verb string, args []string) {
	switch verb {
	case "look": // and wait for no agent
		s.look()
	case "settle": // and wait for agents too
		s.patient = false
		s.rest()
		return
	case "note": // NAME BRANCH keeps a head, and NAME alone the last comment
		if s.vars[args[0]] = s.vars["last"]; len(args) > 1 {
			s.rest()
			s.vars[args[0]] = s.Repo.Head(s.branch(args[1]))
		}
		return
	case "running": // waits until an issue's developer has been called
		s.patient = true
		s.look()
		s.Until("the developer runs", func() bool {
			steps := s.Steps(s.number(args[0]))
			return len(steps) > 0 && steps[len(steps)-1].State == store.Running
		})
	case "signal":
		s.patient = false
		s.Signal(args[0])
	case "down":
		s.rest()
		s.Stop()
	case "up":
		s.deliver() // to nobody
		s.Start()
	case "wipe":
		s.rest()
		s.Wipe()
		s.Start()
	case "night":
		s.rest()
		s.Night()
	case "backdate": // what people do from here on
		ago, err := time.ParseDuration(args[0])
		if err != nil {
			s.t.Fatal(err)
		}
		s.Hub.SetClock(-ago)
	case "webhooks": // off
		s.Hub.WebhooksOff()
	case "recount":
		s.rest()
		s.Hub.ResetCounts()
	case "rules":
		s.Repo.SetRules("main", rulesOf(args))
	case "methods":
		s.Repo.Configure(func(c *standin.Settings) { c.MergeMethods = args })
	case "repository":
		s.Repo.Configure(func(c *standin.Settings) {
			c.NoAutoClose, c.DeleteOnMerge = slices.Contains(args, "no-auto-close"), slices.Contains(args, "delete-on-merge")
		})
	case "secret": // that only GitHub knows for one
		s.Repo.Configure(func(c *standin.Settings) { c.Secret = args[0] })
	case "permission": // NAME LEVEL, of the App's installation
		s.rest()
		s.Installation.SetPermission(args[0], args[1])
		s.Look()
	case "delete": // an issue
		s.rest()
		s.Repo.DeleteIssue(s.number(args[0]))
	case "redate": // a comment
		s.Repo.Redate(int64(s.number(args[0])))
	case "rerun": // CI, on a pull request
		s.Repo.RunCI(s.branch(args[0]))
		s.Await("CI ends", func() bool { return !s.ciRuns() })
	case "ci":
		s.Repo.SetCI(ciOf(args))
		s.Repo.RunCI("main")
	case "approve-ready":
		for _, p := range s.Repo.Pulls() {
			if p.Open {
				s.Alice.Comment(p.Number, "/approve")
			}
		}
	case "queue":
		s.Repo.RunMergeQueue()
	case "console": // KIND TASK TEXT
		args = append(args, "", "")
		_, err := s.Store.Send(context.Background(), store.Message{Project: s.ID(), Kind: args[0], Task: args[1], Text: args[2], By: "the console"})
		if err != nil {
			s.t.Fatal(err)
		}
	default:
		s.t.Fatalf("nothing called %q happens", verb)
	}
	s.rested = false
}

func rulesOf(words []string) standin.Rules {
	has := func(word string) bool { return slices.Contains(words, word) }
	rules := standin.Rules{
		PullRequired: has("pulls"), Strict: has("strict"), LinearHistory: has("linear"),
		SignedCommits: has("signed"), MergeQueue: has("queue"), Classic: has("classic"),
	}
	if has("reviews") {
		rules.Approvals = 1
	}
	for _, word := range words {
		if name, ok := strings.CutPrefix(word, "check="); ok {
			rules.RequiredChecks = append(rules.RequiredChecks, name)
		}
	}
	return rules
}

// ciOf returns a CI that fails while src/ci.txt says RED, and on the first run for each pull request in which it says FLAKY.
func ciOf(words []string) standin.CI {
	first := make(chan struct{}, 1)
	first <- struct{}{}
	return standin.CI{
		SkipDrafts: slices.Contains(words, "skips-drafts"), FiltersPaths: slices.Contains(words, "filters-paths"), DefaultBaseOnly: true,
		Run: func(_ context.Context, job standin.Job) standin.Result {
			text := job.File("src/ci.txt")
			red := strings.Contains(text, "RED")
			if strings.Contains(text, "FLAKY") {
				select {
				case <-first:
					red = true
				default:
				}
			}
			if !red {
				return standin.Result{}
			}
			return standin.Result{Conclusion: "failure", Log: "lint: src/ci.txt is the wrong colour", Annotations: []standin.Annotation{{Path: "src/ci.txt", Line: 1, Message: "too bright"}}}
		},
	}
}
