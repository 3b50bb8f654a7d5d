package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"fsd/cmd/fsd/live"
	"fsd/loop"
	"fsd/loop/local"
	"fsd/loop/store"
)

func init() { register("fsd", statusCommand) }

func statusCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the tasks, their spend, and who approved each merge",
		Long:  "Show the tasks, their spend, and who approved each merge:\nin this folder's project, and in the repositories that `fsd serve` works on.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			projects, err := a.status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]any{"projects": projects})
			}
			return writeStatus(cmd.OutOrStdout(), projects)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

type projectStatus struct {
	ID      string       `json:"id"`
	Name    string       `json:"name"`
	Dir     string       `json:"dir,omitempty"`
	URL     string       `json:"url,omitempty"`
	Running bool         `json:"running"` // `fsd dev` is, or a step of the bot's
	Paused  bool         `json:"paused"`
	Problem string       `json:"problem,omitempty"`
	NextRun time.Time    `json:"next_run,omitzero"`
	Done    int          `json:"done"`
	Total   int          `json:"total"`
	Today   spendStatus  `json:"today"`
	Tasks   []taskStatus `json:"tasks"`
}

type taskStatus struct {
	Key        string      `json:"key"`
	Title      string      `json:"title"`
	Stage      string      `json:"stage"`
	Reason     string      `json:"reason,omitempty"`
	Needs      string      `json:"needs,omitempty"`
	After      []string    `json:"after,omitempty"`
	URL        string      `json:"url,omitempty"`
	PullURL    string      `json:"pull_url,omitempty"`
	ApprovedBy string      `json:"approved_by,omitempty"`
	Spend      spendStatus `json:"spend"`
	Rounds     int         `json:"rounds"`
	Started    time.Time   `json:"started,omitzero"`
	Finished   time.Time   `json:"finished,omitzero"`
}

type spendStatus struct {
	Cost     float64 `json:"cost"`
	Tokens   int64   `json:"tokens"`
	Unpriced int64   `json:"unpriced_tokens"`
}

// status reads this folder's store and the bot's, and writes to neither.
func (a *app) status(ctx context.Context) ([]projectStatus, error) {
	machine, err := a.machine()
	if err != nil {
		return nil, err
	}
	root, dirs, err := a.project()
	if err != nil {
		return nil, err
	}
	place := local.Locate(machine, root, dirs)
	here, err := readStatus(ctx, place.Database)
	if err != nil {
		return nil, err
	}
	for i := range here {
		here[i].Running = place.Running()
		for j, t := range here[i].Tasks {
			if !here[i].Running && slices.Contains([]string{loop.StageDeveloping, loop.StageChecking, loop.StageLanding}, t.Stage) {
				here[i].Tasks[j].Reason = "it was cut short, and `fsd dev` goes on with it"
			}
		}
	}
	served, err := readStatus(ctx, machine.Database())
	return append(append([]projectStatus{}, here...), served...), err
}

func readStatus(ctx context.Context, database string) ([]projectStatus, error) {
	db, err := store.OpenReader(ctx, database)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer db.Close()
	projects, err := db.Projects(ctx)
	if err != nil {
		return nil, err
	}
	var all []projectStatus
	for _, p := range projects {
		cards, errCards := db.Cards(ctx, p.ID)
		today, errToday := db.SpentToday(ctx, p.ID)
		active, errActive := db.ActiveSteps(ctx, p.ID)
		if err := cmp.Or(errCards, errToday, errActive); err != nil {
			return nil, err
		}
		s := projectStatus{
			ID: p.ID, Name: p.Name, Dir: p.Dir, URL: p.URL, Running: len(active) > 0, Paused: p.Paused,
			Problem: p.Problem, NextRun: p.NextRun, Today: spendStatus(today), Tasks: []taskStatus{},
		}
		s.Done, s.Total = live.Progress(cards)
		for _, c := range cards {
			s.Tasks = append(s.Tasks, taskStatus{
				Key: c.Task, Title: c.Title, Stage: c.Stage, Reason: c.Reason, Needs: c.Needs, After: c.After, URL: c.URL, PullURL: c.PullURL,
				ApprovedBy: c.ApprovedBy, Spend: spendStatus(c.Spend), Rounds: c.Rounds, Started: c.Started, Finished: c.Finished,
			})
		}
		all = append(all, s)
	}
	return all, nil
}

func writeStatus(out io.Writer, projects []projectStatus) error {
	w := bufio.NewWriter(out)
	if !slices.ContainsFunc(projects, func(p projectStatus) bool { return p.Dir == "" || p.Running || len(p.Tasks) > 0 }) {
		fmt.Fprintln(w, "Nothing has run here yet. `fsd tasks` shows the plan, and `fsd dev` starts on it.")
		return w.Flush()
	}
	for i, p := range projects {
		if i > 0 {
			fmt.Fprintln(w)
		}
		state := "not running"
		switch {
		case p.Paused:
			state = "paused"
		case p.Running:
			state = "running"
		case p.Dir == "":
			state = "idle"
		}
		fmt.Fprintf(w, "%s: %s, %d of %d done, today: %s\n", printable(p.Name), state, p.Done, p.Total, loop.Cost(store.Spend(p.Today)))
		if p.Problem != "" {
			fmt.Fprintln(w, " ", printable(p.Problem))
		}
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, t := range p.Tasks {
			about := t.Reason
			if t.ApprovedBy != "" && !strings.Contains(about, "approved by "+t.ApprovedBy) {
				about += "; approved by " + t.ApprovedBy
			}
			fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", t.Stage, loop.Line(t.Title, 60), live.Price(store.Spend(t.Spend)), printable(about))
		}
		if err := table.Flush(); err != nil {
			return err
		}
	}
	return w.Flush()
}
