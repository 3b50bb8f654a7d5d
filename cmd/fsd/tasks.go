package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fsd/loop/plan"
)

func init() { register("fsd", tasksCommand) }

func tasksCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tasks [FILE]",
		Short: "Show how fsd reads the plan",
		Args:  takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, file, err := a.namedPlan(args)
			if err != nil {
				return err
			}
			p, err := plan.Load(file, planReader(root, file))
			if err != nil {
				return err
			}
			if err := plan.NewGraph(p.Tasks, nil, nil).Err(); err != nil {
				p.Notes = append(p.Notes, strings.Split(err.Error(), "\n")...)
			}
			if asJSON {
				return writeTasksJSON(cmd.OutOrStdout(), p)
			}
			return writeTasks(cmd.OutOrStdout(), p)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// namedPlan is findPlan, unless the arguments name a file.
func (a *app) namedPlan(args []string) (root, file string, err error) {
	if len(args) == 0 {
		return a.findPlan()
	}
	abs, err := filepath.Abs(args[0])
	root, dir := rootOf(filepath.Dir(abs))
	return root, path.Join(dir, filepath.Base(abs)), err
}

// planReader reads a plan, and its sub-plans through no symbolic link that leaves root.
func planReader(root, planFile string) func(string) ([]byte, error) {
	return func(file string) ([]byte, error) {
		var f *os.File
		var err error
		if file == planFile {
			f, err = os.Open(filepath.Join(root, file))
		} else {
			f, err = os.OpenInRoot(root, file)
		}
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return io.ReadAll(io.LimitReader(f, plan.MaxBytes+1))
	}
}

func writeTasksJSON(w io.Writer, p *plan.Plan) error {
	type entry struct {
		Title   string     `json:"title"`
		State   plan.State `json:"state,omitempty"`
		Line    int        `json:"line"`
		File    string     `json:"file"`
		ID      string     `json:"id,omitempty"`
		Phase   int        `json:"phase,omitempty"`
		Stopped bool       `json:"stopped,omitempty"`
		Issue   int        `json:"issue,omitempty"`
		After   []int      `json:"after,omitempty"`
	}
	out := struct {
		Tasks    []entry  `json:"tasks"`
		Criteria []entry  `json:"criteria"`
		Notes    []string `json:"notes"`
	}{[]entry{}, []entry{}, []string{}}
	for _, t := range p.Tasks {
		out.Tasks = append(out.Tasks, entry{printable(t.Title), t.State, t.Line, t.File, t.ID, t.Phase, t.Stopped, t.Issue, t.After})
	}
	for _, c := range p.Criteria {
		out.Criteria = append(out.Criteria, entry{Title: printable(c.Title), Line: c.Line, File: c.File})
	}
	for _, note := range p.Notes {
		out.Notes = append(out.Notes, printable(note))
	}
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc.Encode(out)
}

func writeTasks(out io.Writer, p *plan.Plan) error {
	w := bufio.NewWriter(out)
	count := map[plan.State]int{}
	for i, t := range p.Tasks {
		if i == 0 || t.File != p.Tasks[i-1].File || !slices.Equal(t.Section, p.Tasks[i-1].Section) {
			fmt.Fprintln(w, printable(strings.Join(append([]string{t.File}, t.Section...), " > ")))
		}
		fmt.Fprintf(w, "%6d  %-5s  %s\n", t.Line, t.State, printable(t.Title))
		count[t.State]++
	}
	for i, c := range p.Criteria {
		if i == 0 || c.File != p.Criteria[i-1].File {
			fmt.Fprintf(w, "Criteria in %s\n", printable(c.File))
		}
		fmt.Fprintf(w, "%6d  %s\n", c.Line, printable(c.Title))
	}
	if len(p.Tasks) > 0 {
		fmt.Fprintf(w, "\n%d open, %d done, %d held, %d for later.\n", count[plan.Open], count[plan.Done], count[plan.Held], count[plan.Later])
	}
	for _, note := range p.Notes {
		fmt.Fprintln(w, printable(note))
	}
	return w.Flush()
}
