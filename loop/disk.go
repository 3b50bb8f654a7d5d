package loop

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"fsd/loop/store"
)

// leastRoom is the free space, in bytes, below which the disk counts as full.
const leastRoom = 100 << 20

// doOnDisk does the step while its project's files are safe from [Runner.CollectGarbage].
// On a full disk no step starts, and one that comes to nothing is no fault of the task's.
func (j *job) doOnDisk(ctx context.Context) (Result, error) {
	if err := j.r.checkRoom(); err != nil {
		return Result{}, err
	}
	lock := projectLock(j.r.dir, Digest(j.Project))
	if _, err := lock.TryRLockContext(ctx, 20*time.Millisecond); err != nil {
		return Result{}, err
	}
	defer lock.Close()
	out, err := j.do(ctx)
	now := time.Now()
	for _, dir := range []string{j.r.CacheOf(j.Project), j.r.homeOf(j.Project, j.Task)} {
		_ = os.Chtimes(dir, now, now) // it need not exist
	}
	if err != nil || j.Kind == KindDevelop && out.Head == "" || out.Gate != nil && !out.Gate.Passed() {
		j.removing.Wait()
		if full := j.r.checkRoom(); full != nil && out.Head == "" {
			return Result{}, full
		}
	}
	return out, err
}

// projectLock is shared by a project's running steps, in every process that uses dir.
func projectLock(dir, name string) *flock.Flock { return flock.New(filepath.Join(dir, name+".lock")) }

func (r *Runner) checkRoom() error {
	var disk syscall.Statfs_t
	if syscall.Statfs(r.dir, &disk) != nil || disk.Blocks == 0 || disk.Bavail*uint64(disk.Bsize) >= leastRoom {
		return nil
	}
	r.log.Error("the disk is full, so steps wait", "folder", r.dir)
	message := fmt.Sprintf("the disk of fsd's machine is full: it needs %d MB free", leastRoom>>20)
	return &Failure{message, CauseDisk, time.Now().Add(time.Minute)}
}

// onMachine returns the paths of a file that the bot keeps at the top of the state
// folder, and each local project in a folder of its own.
func (r *Runner) onMachine(name string) []string {
	state := r.Machine().StateDir
	if state == "" {
		return nil
	}
	paths := []string{filepath.Join(state, name)}
	for _, project := range list(filepath.Join(state, "local")) {
		paths = append(paths, filepath.Join(project, name))
	}
	return paths
}

// list returns the paths of the folders in dir, which need not exist.
func list(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

// spentElsewhere returns what the machine's other SQLite files have recorded
// today, since the day's budget is for them all. A fleet's is the fleet's own.
func (r *Runner) spentElsewhere(ctx context.Context) (total store.Spend) {
	if r.db.Shared() {
		return total
	}
	for _, path := range r.onMachine("fsd.db") {
		if r.db.IsFile(path) || min(age(path), age(path+"-wal")) > 25*time.Hour {
			continue
		}
		other, err := store.OpenReader(ctx, path)
		if err == nil {
			var spent store.Spend
			spent, err = other.SpentToday(ctx, "")
			total = total.Add(spent)
			other.Close()
		}
		if err != nil {
			r.log.Warn("cannot count another project's spend", "error", err)
		}
	}
	return total
}

// age is the time since a file was changed, or for ever if there is none.
func age(path string) time.Duration {
	var changed time.Time
	if info, err := os.Stat(path); err == nil {
		changed = info.ModTime()
	}
	return time.Since(changed)
}
