package config

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
)

const nightly = "0 2 * * *"

// Allows reports whether fsd may serve the repository "owner/name".
func (m Machine) Allows(name string) bool {
	return len(m.Allow) == 0 || slices.ContainsFunc(m.Allow, func(pattern string) bool { return matches(pattern, name) })
}

// matches ignores case, as GitHub does.
func matches(pattern, name string) bool {
	ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // checked when it was read
	return ok || pattern == "*"
}

// ForRepo returns the settings in force for the repository "owner/name", whose
// [RepoFile] holds src, which may be empty. From weakest to strongest they are
// the machine's, the owner's defaults, the repository's own and the owner's
// overrides; among the owner's rules the later one wins.
//
// A mistake in src is an [*Error], and comes with no settings to fall back on.
func (m Machine) ForRepo(name string, src []byte) (Repo, error) {
	var own Repo
	d := decoder{file: RepoFile, sources: map[string]source{}}
	if err := d.read(src, &own); err != nil {
		return Repo{}, err
	}
	if err := m.checkRoles(own.Roles, "roles", d.sources); err != nil {
		return Repo{}, err
	}
	r := Repo{Schedule: nightly, Timezone: "UTC", Merge: "approve", Listen: "all", Image: m.Sandbox.Image}
	r.lay(Repo{Parallel: m.Parallel, Mode: m.Mode, Roles: m.Roles, Skills: m.Skills, Budget: m.Budget})
	var overrides Repo
	for _, rule := range m.Repos {
		if matches(rule.Match, name) {
			r.lay(rule.Defaults)
			r.Image = cmp.Or(rule.Image, r.Image)
			overrides.lay(rule.Overrides)
		}
	}
	r.Notes = m.tighten(&own, r)
	r.lay(own)
	r.lay(overrides)
	if m.agentCmd {
		for role, choice := range r.Roles {
			choice.Engine = m.Engine
			r.Roles[role] = choice
		}
	}
	r.Plans = unique(r.Plans)
	return r, nil
}

// tighten lowers what a repository asks for to the machine's limit, or to the
// owner's default for that repository where that is higher, and says where it did.
func (m Machine) tighten(own *Repo, defaults Repo) (notes []string) {
	b, d, most := &own.Budget, defaults.Budget, m.Budget
	notes = []string{
		clamp("parallel", &own.Parallel, max(m.Parallel, defaults.Parallel)),
		clamp("budget.task", &b.Task, max(most.Task, d.Task)),
		clamp("budget.day", &b.Day, max(most.Day, d.Day)),
		clamp("budget.task_tokens", &b.TaskTokens, max(most.TaskTokens, d.TaskTokens)),
		clamp("budget.day_tokens", &b.DayTokens, max(most.DayTokens, d.DayTokens)),
		clamp("budget.rounds", &b.Rounds, max(most.Rounds, d.Rounds)),
		clamp("budget.pulls", &b.Pulls, max(most.Pulls, d.Pulls)),
		clamp("budget.call_timeout", &b.CallTimeout, max(most.CallTimeout, d.CallTimeout)),
		clamp("budget.silence", &b.Silence, max(most.Silence, d.Silence)),
		clamp("budget.test_timeout", &b.TestTimeout, max(most.TestTimeout, d.TestTimeout)),
	}
	loosest := cmp.Or(defaults.Mode, ModeYolo)
	if defaults.Mode == "" && m.Sandbox.Kind == "none" {
		loosest = ModeDefault
	}
	if slices.Index(modes, own.Mode) > slices.Index(modes, loosest) {
		notes, own.Mode = append(notes, lowered("mode", own.Mode, loosest)), loosest
	}
	return unique(slices.DeleteFunc(notes, func(note string) bool { return note == "" }))
}

func clamp[T cmp.Ordered](path string, value *T, most T) (note string) {
	if *value > most {
		note, *value = lowered(path, *value, most), most
	}
	return note
}

func lowered(path string, asked, most any) string {
	return fmt.Sprintf("%s asks for %s: %v, but this machine allows no more than %v.", RepoFile, path, asked, most)
}

// lay puts what top says over r. Skills add up, and maps are never shared.
func (r *Repo) lay(top Repo) {
	skills := unique(slices.Concat(r.Skills, top.Skills))
	overlay(reflect.ValueOf(r).Elem(), reflect.ValueOf(top))
	r.Skills = skills
}

func overlay(v, top reflect.Value) {
	switch {
	case top.IsZero():
	case top.Kind() == reflect.Map:
		for key, value := range top.Seq2() {
			if v.IsNil() {
				v.Set(reflect.MakeMap(v.Type()))
			}
			elem := reflect.New(value.Type()).Elem()
			if old := v.MapIndex(key); old.IsValid() && value.Kind() == reflect.Struct {
				elem.Set(old)
			}
			overlay(elem, value)
			v.SetMapIndex(key, elem)
		}
	case top.Type() == reflect.TypeFor[Choice]():
		v.Set(reflect.ValueOf(v.Interface().(Choice).under(top.Interface().(Choice))))
	case top.Kind() == reflect.Struct && top.Type() != reflect.TypeFor[Gate]():
		for i := range top.NumField() {
			overlay(v.Field(i), top.Field(i))
		}
	default:
		v.Set(top)
	}
}

// under returns c with top laid over it. A model does not carry over to another engine.
func (c Choice) under(top Choice) Choice {
	if top.Engine != "" && top.Engine != c.Engine {
		c.Model = ""
	}
	return Choice{cmp.Or(top.Engine, c.Engine), cmp.Or(top.Model, c.Model), cmp.Or(top.Effort, c.Effort)}
}

// unique returns a list without its repeats, or nil if it is empty.
func unique(list []string) (out []string) {
	seen := map[string]bool{}
	for _, s := range list {
		if !seen[s] {
			seen[s], out = true, append(out, s)
		}
	}
	return out
}
