package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"fsd/loop"
	"fsd/loop/repo"
	"fsd/loop/sandbox"
)

// collectGarbage tidies up after a project's first run of the day, unless that was interrupted.
func (f *Folder) collectGarbage(ctx context.Context) {
	if first, _ := f.db.Once(ctx, "garbage "+time.Now().Format(time.DateOnly)); !first {
		return
	}
	var errs []error
	for _, log := range f.place.Logs() {
		if unchangedFor(log, loop.TranscriptLife) {
			errs = append(errs, os.Remove(log))
		}
	}
	errs = append(errs, f.removeDeparted(), f.runner.CollectGarbage(ctx, map[string]*repo.Mirror{f.ID(): f.mirror}))
	if err := errors.Join(errs...); err != nil && ctx.Err() == nil {
		f.log.Warn("cannot collect the garbage", "error", err)
	}
}

// removeDeparted deletes the state of projects whose folders have gone. It
// waits as for any work that has not landed, since a disk may only be unplugged.
func (f *Folder) removeDeparted() error {
	all := filepath.Dir(f.place.state(""))
	entries, err := os.ReadDir(all)
	for _, e := range entries {
		file := filepath.Join(all, e.Name(), placeFile) // which each opening writes
		p, ok := readPlace(file)
		if _, gone := os.Stat(p.Root); ok && errors.Is(gone, fs.ErrNotExist) && unchangedFor(file, loop.WorkLife) {
			err = errors.Join(err, sandbox.RemoveAll(filepath.Dir(file)))
		}
	}
	return err
}

func unchangedFor(file string, d time.Duration) bool {
	info, err := os.Stat(file)
	return err == nil && time.Since(info.ModTime()) > d
}
