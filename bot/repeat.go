package bot

import (
	"context"
	"maps"
	"slices"

	"fsd/bot/github"
)

// unsayRepeats deletes the App's comments that say nothing new. GitHub cannot
// be asked to take a write only once, so one is made again if its reply is lost
// and the next read lags, or by a machine that has lost its lease.
func (l *look) unsayRepeats(ctx context.Context) error {
	for _, n := range slices.Sorted(maps.Keys(l.fresh)) {
		th := l.threads[n]
		if th == nil {
			continue
		}
		for _, r := range th.repeats() {
			if err := l.api.DeleteComment(ctx, r.ID); err != nil {
				return err
			}
			th.remarks = slices.DeleteFunc(th.remarks, func(x remark) bool { return x.key == r.key })
		}
	}
	return nil
}

// repeats returns the App's comments whose marks hold only what earlier ones do.
func (t *thread) repeats() (repeats []remark) {
	said, presented := map[string]bool{}, ""
	for _, r := range t.remarks {
		m := r.mark
		says := slices.Clone(m.To)
		if m.Once != "" {
			says = append(says, m.Once)
		}
		if m.Status != nil {
			says = append(says, "the status")
		}
		if r.kind != github.OnIssue || len(says) == 0 && m.Presents == "" {
			continue
		}
		news := m.Presents != "" && m.Presents != presented
		if news {
			presented = m.Presents
		}
		for _, thing := range says {
			news, said[thing] = news || !said[thing], true
		}
		if !news {
			repeats = append(repeats, r)
		}
	}
	return repeats
}
