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
		rules []ruleJSON
		head  struct{ Protection protectionJSON }
		u     = Rules{MergeMethods: slices.Clone(mergeMethods)}
	)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		rules, err = list(ctx, r.s, r.at("/rules/branches/%s", url.PathEscape(branch)), same[ruleJSON])
		// Old servers have no rulesets, nor have private repositories on a free plan.
		return ignore(err, http.StatusNotFound, http.StatusForbidden)
	})
	g.Go(func() error { return r.get(ctx, r.at("/branches/%s", url.PathEscape(branch)), &head) })
	if err := g.Wait(); err != nil {
		return Rules{}, err
	}
	for _, rule := range rules {
		rule.addTo(&u)
	}
	head.Protection.addTo(&u)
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
		u.MergeMethods = u.Allowed([]MergeMethod{Squash, Rebase})
	case "required_signatures":
		u.SignedCommits = true
	case "merge_queue":
		u.MergeQueue, u.PullRequired = true, true
	case "update":
		u.Restricted = true
	}
}

// protectionJSON is what a branch says of its classic protection. The rest takes
// the administration permission, which fsd does not ask for.
type protectionJSON struct {
	Enabled bool
	Checks  struct {
		Level    string `json:"enforcement_level"`
		Contexts []string
		Checks   []struct {
			Context string
			AppID   int64 `json:"app_id"`
		}
	} `json:"required_status_checks"`
}

func (w protectionJSON) addTo(u *Rules) {
	u.Partial = w.Enabled
	if w.Checks.Level == "off" {
		return
	}
	for _, check := range w.Checks.Checks {
		u.require(check.Context, check.AppID)
	}
	if len(w.Checks.Checks) == 0 {
		for _, name := range w.Checks.Contexts {
			u.require(name, 0)
		}
	}
}
