package github

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Rules are what a branch's rulesets and classic protection demand, together.
type Rules struct {
	PullRequired    bool
	Approvals       int
	CodeOwners      bool // their review is required
	ResolvedThreads bool
	RequiredChecks  []RequiredCheck
	Strict          bool // a branch must be up to date to merge
	LinearHistory   bool
	SignedCommits   bool
	MergeQueue      bool
	Restricted      bool          // only some may update the branch at all
	MergeMethods    []MergeMethod // those that the rules allow; see [Rules.Allowed]

	// Partial says that the branch has classic protection of which the App may
	// read only the required checks. GitHub may demand more than is here.
	Partial bool
}

// A RequiredCheck must pass before a merge.
type RequiredCheck struct {
	Name  string
	AppID int64 // the App that must report it, or 0 for any
}

// Allowed returns those of a repository's merge methods that the rules allow.
func (u Rules) Allowed(methods []MergeMethod) []MergeMethod {
	return slices.DeleteFunc(slices.Clone(methods), func(m MergeMethod) bool { return !slices.Contains(u.MergeMethods, m) })
}

func (u *Rules) require(name string, app int64) {
	if c := (RequiredCheck{name, max(app, 0)}); !slices.Contains(u.RequiredChecks, c) {
		u.RequiredChecks = append(u.RequiredChecks, c)
	}
}

// Rules returns the rules in force on a branch.
func (r *Repo) Rules(ctx context.Context, branch string) (Rules, error) {
	var (
		rules   []ruleJSON
		classic protectionJSON
		u       = Rules{MergeMethods: slices.Clone(mergeMethods)}
	)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		rules, err = list(ctx, r.s, r.at("/rules/branches/%s", url.PathEscape(branch)), same[ruleJSON])
		// Old servers have no rulesets, nor have private repositories on a free plan.
		return ignore(err, http.StatusNotFound, http.StatusForbidden)
	})
	g.Go(func() (err error) {
		classic, u.Partial, err = r.protection(ctx, branch)
		return err
	})
	if err := g.Wait(); err != nil {
		return Rules{}, err
	}
	for _, rule := range rules {
		rule.addTo(&u)
	}
	classic.addTo(&u)
	if u.LinearHistory {
		u.MergeMethods = u.Allowed([]MergeMethod{Squash, Rebase})
	}
	return u, nil
}

type ruleJSON struct {
	Type       string
	Parameters struct {
		Approvals       int           `json:"required_approving_review_count"`
		CodeOwners      bool          `json:"require_code_owner_review"`
		ResolvedThreads bool          `json:"required_review_thread_resolution"`
		MergeMethods    []MergeMethod `json:"allowed_merge_methods"`
		Strict          bool          `json:"strict_required_status_checks_policy"`
		Checks          []struct {
			Context string
			AppID   int64 `json:"integration_id"`
		} `json:"required_status_checks"`
	}
}

func (w ruleJSON) addTo(u *Rules) {
	switch p := w.Parameters; w.Type {
	case "pull_request":
		u.PullRequired = true
		u.Approvals = max(u.Approvals, p.Approvals)
		u.CodeOwners = u.CodeOwners || p.CodeOwners
		u.ResolvedThreads = u.ResolvedThreads || p.ResolvedThreads
		if len(p.MergeMethods) > 0 {
			u.MergeMethods = Rules{MergeMethods: p.MergeMethods}.Allowed(u.MergeMethods)
		}
	case "required_status_checks":
		u.Strict = u.Strict || p.Strict
		for _, c := range p.Checks {
			u.require(c.Context, c.AppID)
		}
	case "required_linear_history":
		u.LinearHistory = true
	case "required_signatures":
		u.SignedCommits = true
	case "merge_queue":
		u.MergeQueue, u.PullRequired = true, true
	case "update":
		u.Restricted = true
	}
}

type protectionJSON struct {
	Enabled bool
	Checks  struct {
		Level    string `json:"enforcement_level"`
		Strict   bool
		Contexts []string
		Checks   []struct {
			Context string
			AppID   int64 `json:"app_id"`
		}
	} `json:"required_status_checks"`
	Reviews *struct {
		Approvals  int  `json:"required_approving_review_count"`
		CodeOwners bool `json:"require_code_owner_reviews"`
	} `json:"required_pull_request_reviews"`
	Restrictions    *struct{}
	Locked          struct{ Enabled bool } `json:"lock_branch"`
	LinearHistory   struct{ Enabled bool } `json:"required_linear_history"`
	SignedCommits   struct{ Enabled bool } `json:"required_signatures"`
	ResolvedThreads struct{ Enabled bool } `json:"required_conversation_resolution"`
}

// protection reads a branch's classic protection. The whole of it takes the
// administration permission, which fsd does not ask for.
func (r *Repo) protection(ctx context.Context, branch string) (p protectionJSON, partial bool, err error) {
	var b struct{ Protection protectionJSON }
	if err := r.get(ctx, r.at("/branches/%s", url.PathEscape(branch)), &b); err != nil || !b.Protection.Enabled {
		return b.Protection, false, err
	}
	err = r.get(ctx, r.at("/branches/%s/protection", url.PathEscape(branch)), &p)
	if answered(err, http.StatusForbidden, http.StatusNotFound) {
		return b.Protection, true, nil
	}
	return p, false, err
}

func (w protectionJSON) addTo(u *Rules) {
	if c := w.Checks; c.Level != "off" {
		u.Strict = u.Strict || c.Strict
		for _, check := range c.Checks {
			u.require(check.Context, check.AppID)
		}
		if len(c.Checks) == 0 {
			for _, name := range c.Contexts {
				u.require(name, 0)
			}
		}
	}
	if v := w.Reviews; v != nil {
		u.PullRequired = true
		u.Approvals = max(u.Approvals, v.Approvals)
		u.CodeOwners = u.CodeOwners || v.CodeOwners
	}
	u.Restricted = u.Restricted || w.Restrictions != nil || w.Locked.Enabled
	u.LinearHistory = u.LinearHistory || w.LinearHistory.Enabled
	u.SignedCommits = u.SignedCommits || w.SignedCommits.Enabled
	u.ResolvedThreads = u.ResolvedThreads || w.ResolvedThreads.Enabled
}
