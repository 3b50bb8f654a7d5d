package plan

import (
	"bytes"
	"strings"
)

// Tick marks tasks as done, and changes no byte outside a box. It ticks a
// task's open steps with it, since they would otherwise become tasks.
//
// Pass the ids of the tasks whose [Task.File] src is. Ids that it does not
// hold, and tasks that are done already, are passed over.
func Tick(src []byte, ids ...string) ([]byte, error) {
	p, err := parse(src)
	if err != nil {
		return nil, err
	}
	chosen, ticked := idSet(ids), map[*box]bool{}
	return setMarks(src, p, "x", func(b *box) bool {
		within := ticked[b.parent] && !b.criterion
		ticked[b] = chosen[b.ID] && b.State != Done || within && (b.State == Open || b.State == Done)
		return ticked[b] && b.State != Done
	}), nil
}

// Untick opens done tasks again. It takes ids as [Tick] does.
func Untick(src []byte, ids ...string) ([]byte, error) {
	p, err := parse(src)
	if err != nil {
		return nil, err
	}
	chosen := idSet(ids)
	return setMarks(src, p, " ", func(b *box) bool { return chosen[b.ID] && b.State == Done }), nil
}

// Blank returns src with every box empty, so that two revisions that differ
// only in their ticks are equal. Text that is no readable plan stays as it is.
func Blank(src []byte) []byte {
	p, err := parse(src)
	if err != nil {
		return src
	}
	return setMarks(src, p, " ", func(*box) bool { return true })
}

// KeepTicks returns a rewritten plan with the tasks ticked that were done in
// the old one. A reworded task stays open: it may ask for more than was done.
func KeepTicks(old, revised []byte) ([]byte, error) {
	before, err := parse(old)
	if err != nil {
		return nil, err
	}
	after, err := parse(revised)
	if err != nil {
		return nil, err
	}
	all := func(p *Plan) (tasks []Task) {
		for _, b := range p.boxes {
			if !b.criterion {
				tasks = append(tasks, b.Task)
			}
		}
		return tasks
	}
	was, is := all(before), all(after)
	done := map[string]bool{}
	for i, j := range Match(was, is) {
		done[is[i].ID] = j >= 0 && was[j].State == Done
	}
	return setMarks(revised, after, "x", func(b *box) bool { return done[b.ID] && b.State != Done }), nil
}

func idSet(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		id, _, _ = strings.Cut(id, subPlanMark)
		set[id] = id != ""
	}
	return set
}

// setMarks writes mark in the chosen boxes, which it asks about in the file's order.
func setMarks(src []byte, p *Plan, mark string, chosen func(*box) bool) []byte {
	out := make([]byte, 0, len(src))
	copied, at, brackets := 0, 0, 0
	for _, b := range p.boxes {
		if !chosen(b) {
			continue
		}
		for ; brackets <= b.bracket; brackets++ {
			at += bytes.IndexByte(src[at:], '[') + 1
		}
		out = append(append(out, src[copied:at]...), mark...)
		copied = at + bytes.IndexByte(src[at:], ']')
	}
	return append(out, src[copied:]...)
}
