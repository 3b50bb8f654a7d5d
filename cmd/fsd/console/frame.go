package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"fsd/config"
	"fsd/loop/store"
)

// A project is a repository or a folder, with the driver that runs it.
type project struct {
	store.Project
	driver Driver
}

func (p project) db() *store.Store { return p.driver.Store() }

func (p project) path() string { return "/p/" + url.PathEscape(p.ID) }

func (p project) taskPath(key string) string { return p.path() + "/t/" + url.PathEscape(key) }

// scrub hides whatever looks like a secret in text that people or agents wrote.
func (p project) scrub(text string) string { return p.driver.Runner().Scrub(text) }

// inForce returns the project's settings, which are empty until its driver has read them.
func (p project) inForce() (settings config.Repo) {
	_ = json.Unmarshal(p.Settings, &settings)
	return settings
}

// project finds the project that a request's path names.
func (s *Server) project(r *http.Request) (project, error) {
	for _, d := range s.allDrivers() {
		if p, err := d.Store().Project(r.Context(), r.PathValue("project")); !errors.Is(err, store.ErrNotFound) {
			return project{p, d}, err
		}
	}
	return project{}, store.ErrNotFound
}

func (s *Server) projects(ctx context.Context) (all []project, err error) {
	for _, d := range s.allDrivers() {
		some, err := d.Store().Projects(ctx)
		if err != nil {
			return nil, err
		}
		for _, p := range some {
			all = append(all, project{p, d})
		}
	}
	return all, nil
}

// A card is a task of a project.
type card struct {
	store.Card
	of project
}

func (c card) path() string { return c.of.taskPath(c.Task) }

// A request is an agent's open question whether it may do something.
type request struct {
	store.Request
	of   project
	task string // its title
}

func (q request) dialog() string { return fmt.Sprint("request-", digest(q.Project), "-", q.ID) }

// A frame is what every page shows: the projects, and what waits for a person.
type frame struct {
	Title    string
	Place    string // the page, as the navigation knows it
	Project  project
	Projects []project
	Requests []request
	Waiting  []card // the tasks that need more than a permission
	CanAdd   bool   // folders
}

// frame reads the frame. It is fit to show even with an error.
func (s *Server) frame(r *http.Request) (f *frame, err error) {
	ctx := r.Context()
	f = &frame{CanAdd: s.opts.AddFolder != nil}
	if f.Projects, err = s.projects(ctx); err != nil {
		return f, err
	}
	for _, d := range s.allDrivers() {
		if err := f.addNeeds(ctx, d.Store()); err != nil {
			return f, err
		}
	}
	if id := r.PathValue("project"); id != "" {
		var ok bool
		if f.Project, ok = f.find(id); !ok {
			return f, store.ErrNotFound
		}
	}
	return f, nil
}

func (f *frame) addNeeds(ctx context.Context, db *store.Store) error {
	requests, err := db.Requests(ctx, "", "")
	if err != nil {
		return err
	}
	for _, q := range requests {
		if p, ok := f.find(q.Project); ok {
			c, err := db.Card(ctx, q.Project, q.Task)
			if err != nil && !errors.Is(err, store.ErrNotFound) { // a chat has no card
				return err
			}
			f.Requests = append(f.Requests, request{q, p, c.Title})
		}
	}
	cards, err := db.WaitingCards(ctx, "")
	for _, c := range cards {
		if p, ok := f.find(c.Project); ok && c.Needs != store.NeedsPermission {
			f.Waiting = append(f.Waiting, card{c, p})
		}
	}
	return err
}

func (f *frame) find(id string) (project, bool) {
	if i := slices.IndexFunc(f.Projects, func(p project) bool { return p.ID == id }); i >= 0 {
		return f.Projects[i], true
	}
	return project{}, false
}

// needs counts what waits for a person in a project, or in all if it is "".
func (f *frame) needs(project string) (n int) {
	for _, q := range f.Requests {
		if project == "" || q.Project == project {
			n++
		}
	}
	for _, c := range f.Waiting {
		if project == "" || c.Project == project {
			n++
		}
	}
	return n
}

func (f *frame) dialogs() (ids string) {
	for _, q := range f.Requests {
		ids += q.dialog()
	}
	return ids
}
