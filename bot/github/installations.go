package github

import (
	"cmp"
	"context"
	"time"
)

// An Installation is the App's presence on one account.
type Installation struct {
	ID          int64
	Account     string
	Suspended   bool
	Permissions map[string]string // those accepted, which can lag the App's
	URL         string
}

type installationJSON struct {
	ID          int64
	Account     struct{ Login, Slug string } // an enterprise has a slug
	SuspendedAt *time.Time                   `json:"suspended_at"`
	Permissions map[string]string
	URL         string `json:"html_url"`
}

func (w installationJSON) plain() Installation {
	return Installation{w.ID, cmp.Or(w.Account.Login, w.Account.Slug), w.SuspendedAt != nil, w.Permissions, w.URL}
}

// Installations lists the App's installations, suspended ones too. Where one has
// gained or lost the permission for workflows, it drops the token, which predates that.
func (a *App) Installations(ctx context.Context) ([]Installation, error) {
	all, err := list(ctx, a.own, request{path: "app/installations"}, installationJSON.plain)
	for _, in := range all {
		current := &a.installation(in.ID).current
		if t := current.Load(); t != nil && t.Permissions["workflows"] != in.Permissions["workflows"] {
			current.CompareAndSwap(t, nil)
		}
	}
	return all, err
}

// Repos lists the repositories that an installation can reach. GitHub may
// leave their merge settings out here; [Repo.Info] has them.
func (a *App) Repos(ctx context.Context, installation int64) ([]RepoInfo, error) {
	return list(ctx, a.installation(installation), request{path: "installation/repositories", field: "repositories"}, repoJSON.plain)
}
