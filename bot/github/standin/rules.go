package standin

import (
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/object"
)

// Rules are a ruleset on one branch. They bind pushes and merges alike.
type Rules struct {
	PullRequired   bool // implied by Approvals and MergeQueue
	Approvals      int
	RequiredChecks []string
	Strict         bool // a branch must be up to date to merge
	LinearHistory  bool
	SignedCommits  bool
	MergeQueue     bool // see [Repo.RunMergeQueue]
	NoForcePush    bool
	NoDeletion     bool
	// Classic makes them classic branch protection, which shows only its required checks.
	Classic bool
}

// SetRules replaces a branch's rules.
func (r *Repo) SetRules(branch string, rules Rules) {
	defer r.s.change()()
	r.rules[branch] = rules
}

func (u Rules) needsPull() bool {
	return u.PullRequired || u.Approvals > 0 || u.MergeQueue
}

// againstPush names a rule that forbids moving the branch from old to sha.
func (u Rules) againstPush(r *Repo, old, sha string) string {
	switch {
	case sha == "":
		return pick(u.NoDeletion, "Cannot delete this branch", "")
	case u.NoForcePush && !r.contains(sha, old):
		return "Cannot force-push to this branch"
	case u.needsPull() && old != "":
		return "Changes must be made through a pull request."
	case u.LinearHistory && slices.ContainsFunc(r.between(old, sha), isMerge):
		return "This branch must not contain merge commits."
	}
	return u.againstCommits(r, old, sha)
}

// againstMerge names a rule that forbids merging a pull request, by any method.
func (u Rules) againstMerge(is *issue) string {
	r, p := is.repo, is.pull
	approvals, objections := is.verdicts()
	switch {
	case u.needsPull() && objections > 0:
		return "Changes were requested by a reviewer with write access."
	case approvals < u.Approvals:
		return fmt.Sprintf("At least %d approving review is required by reviewers with write access.", u.Approvals)
	case u.behind(is):
		return "The head branch is not up to date with the base branch."
	}
	return u.againstCommits(r, p.base, p.head)
}

func (u Rules) behind(is *issue) bool {
	return u.Strict && len(u.RequiredChecks) > 0 && !is.repo.contains(is.pull.head, is.pull.base)
}

func (u Rules) againstCommits(r *Repo, base, head string) string {
	if u.SignedCommits && slices.ContainsFunc(r.between(base, head), func(c *object.Commit) bool { return !r.verified(c) }) {
		return "Commits must have verified signatures."
	}
	states := r.checkStates(head)
	for _, name := range u.RequiredChecks {
		if state := states[name]; state != "success" {
			return fmt.Sprintf("Required status check %q is %s.", name, pick(state == "failure", "failing", "expected"))
		}
	}
	return ""
}

func isMerge(c *object.Commit) bool { return len(c.ParentHashes) > 1 }

// verified takes any signature for a good one.
func (r *Repo) verified(c *object.Commit) bool {
	return c.PGPSignature != "" || r.signed[c.Hash.String()]
}

func (u Rules) json() (rules []obj) {
	if u.Classic {
		return nil
	}
	add := func(on bool, kind string, parameters obj) {
		if rule := (obj{"type": kind}); on {
			if parameters != nil {
				rule["parameters"] = parameters
			}
			rules = append(rules, rule)
		}
	}
	add(u.NoDeletion, "deletion", nil)
	add(u.NoForcePush, "non_fast_forward", nil)
	add(u.LinearHistory, "required_linear_history", nil)
	add(u.SignedCommits, "required_signatures", nil)
	add(u.needsPull(), "pull_request", obj{
		"required_approving_review_count": u.Approvals, "dismiss_stale_reviews_on_push": false,
		"allowed_merge_methods":     mergeMethods,
		"require_code_owner_review": false, "require_last_push_approval": false, "required_review_thread_resolution": false,
	})
	add(len(u.RequiredChecks) > 0, "required_status_checks", obj{
		"strict_required_status_checks_policy": u.Strict,
		"required_status_checks":               each(u.RequiredChecks, func(name string) obj { return obj{"context": name} }),
	})
	add(u.MergeQueue, "merge_queue", obj{
		"check_response_timeout_minutes": 60, "grouping_strategy": "ALLGREEN", "merge_method": "SQUASH",
		"max_entries_to_build": 1, "max_entries_to_merge": 1, "min_entries_to_merge": 1, "min_entries_to_merge_wait_minutes": 0,
	})
	return rules
}

func (c *call) listRules() (any, error) {
	return page(c, c.repo.rules[c.params["branch"]].json(), func(rule obj) obj {
		return rule.with(obj{"ruleset_id": c.repo.ID, "ruleset_source_type": "Repository", "ruleset_source": c.repo.fullName()})
	}), nil
}

// protectionJSON is what a branch says of its classic protection.
func (u Rules) protectionJSON() obj {
	names := pick(u.Classic, u.RequiredChecks, nil)
	return obj{"enabled": u.Classic, "required_status_checks": obj{
		"enforcement_level": pick(len(names) == 0, "off", "everyone"), "contexts": append([]string{}, names...),
		"checks": each(names, func(name string) obj { return obj{"context": name, "app_id": nil} }),
	}}
}
