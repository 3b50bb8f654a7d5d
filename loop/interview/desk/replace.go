package desk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// offer writes a document. If there is one already, the person sees the
// difference and agrees first. Revise makes the new text from the one on disk,
// and is called again if that changes meanwhile, as a running `fsd dev` ticks.
//
// What is not taken has been paid for, and is left beside the document.
func (d *Desk) offer(ctx context.Context, name string, revise func(old string) (string, error)) (taken bool, err error) {
	file := d.Path(name)
	for shown, first := "", true; ; first = false {
		old, err := d.Read(name)
		if err != nil {
			return false, err
		}
		text, err := revise(old)
		switch {
		case err != nil:
			return false, err
		case text == old:
			d.Person.Say("%s needs no change.", file)
			return true, nil
		case strings.TrimSpace(old) == "" || !first && old == shown:
			return true, d.supersede(file, old, text)
		}
		shown = old
		d.Person.Diff(string(diff.Diff(file, []byte(old), "proposed", []byte(text))))
		if d.Yes {
			continue
		}
		if agreed, err := d.Person.Confirm(ctx, "Replace "+file+" with this?", false); !agreed {
			return false, d.setAside(file, text, err)
		}
	}
}

func (d *Desk) supersede(file, old, text string) error {
	if strings.TrimSpace(old) == "" {
		if err := d.WriteAt(file, text); err != nil {
			return err
		}
		d.Person.Say("Wrote %s.", file)
		return nil
	}
	if err := os.MkdirAll(d.Attic, 0o700); err != nil {
		return err
	}
	kept, err := os.CreateTemp(d.Attic, "*-"+path.Base(file))
	if err != nil {
		return err
	}
	_, err = kept.WriteString(old)
	if err := errors.Join(err, kept.Close()); err != nil {
		return err
	}
	if err := d.WriteAt(file, text); err != nil {
		return err
	}
	d.Person.Say("Wrote %s. The old one is in %s.", file, kept.Name())
	return nil
}

// setAside keeps a proposal that was declined or, as why says, never answered.
func (d *Desk) setAside(file, text string, why error) error {
	beside := strings.TrimSuffix(file, path.Ext(file)) + ".proposed.md"
	if err := d.WriteAt(beside, text); err != nil {
		return err
	}
	if errors.Is(why, io.EOF) {
		return fmt.Errorf("%s is unchanged, since nobody agreed to replace it; move %s over it, or run again with --yes", file, beside)
	}
	d.Person.Say("%s is unchanged. The proposal is in %s.", file, beside)
	return why
}
