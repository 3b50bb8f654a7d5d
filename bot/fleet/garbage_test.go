package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"fsd/bot/github/standin"
	"fsd/loop"
)

// plant makes a folder that seems to hold so many megabytes, and was last used days ago.
func plant(t *testing.T, dir string, megabytes int64, days int) string {
	file, then := filepath.Join(dir, "file"), time.Now().AddDate(0, 0, -days)
	check(t, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(file, nil, 0o600), os.Truncate(file, megabytes<<20), os.Chtimes(dir, then, then)))
	return dir
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestGarbageGoesByAgeAndThenByTheCap(t *testing.T) {
	w := newWorld(t, nil)
	w.Machine.DiskGB = 1
	w.Start()
	w.Settle()
	state := w.Machine.StateDir
	for path, kept := range map[string]bool{
		plant(t, state+"/work/clones/crashed", 0, 0):       false,
		plant(t, state+"/work/homes/p/stale", 0, 15):       false,
		plant(t, state+"/work/homes/p/fresh", 0, 1):        true,
		plant(t, state+"/work/caches/stale", 0, 31):        false,
		plant(t, state+"/local/x/work/caches/old", 600, 9): false,
		plant(t, state+"/work/caches/new", 600, 2):         true,
		plant(t, w.Bot.MirrorDir("404"), 0, 0):             false,
		w.Bot.MirrorDir(w.ID()):                            true,
	} {
		defer func() { equal(t, path+" is kept", exists(path), kept) }()
	}
	check(t, w.Bot.CollectGarbage(t.Context()))
}

func TestWhatIsInUseStaysAndTheOwnerIsTold(t *testing.T) {
	w := newWorld(t, nil)
	w.Machine.DiskGB = 1
	w.Start()
	issue := w.Alice.OpenIssue("Greet", waits+"; git log -p > /dev/null", "fsd")
	awaitCall(t, w.Store, w.Repo, issue)
	cache := plant(t, w.Bot.Runner().CacheOf(w.ID()), 2000, 40)
	objects := filepath.Join(w.Bot.MirrorDir(w.ID()), "objects")
	loose := func() int {
		found, _ := filepath.Glob(objects + "/??/*")
		return len(found)
	}
	scatter(t, objects)
	before := loose()

	err := w.Bot.CollectGarbage(t.Context())
	equal(t, fmt.Sprint("the error names the cap: ", err), err != nil && strings.Contains(err.Error(), "disk_gb"), true)
	equal(t, "the cache is kept", exists(cache), true)
	equal(t, "loose objects while a clone borrows", loose(), before)

	w.Signal("go")
	w.awaitSaid(w.Repo, issue, ready)
	w.Settle()
	check(t, w.Bot.CollectGarbage(t.Context()))
	equal(t, "the cache is kept", exists(cache), false)
	equal(t, "loose objects", loose(), 0)
	w.approve(w.Repo, issue)
	developed := steps(t, w.Store, w.Repo, issue, loop.KindDevelop)[0]
	bundle, err := w.Store.Bundle(t.Context(), developed.ID)
	check(t, err)
	equal(t, "bytes of a merged task's bundle", len(bundle), 0)
	equal(t, "today's transcript is kept", calls(t, w.Store, developed), 1)
}

// scatter writes loose objects into the one folder by which their number is judged.
func scatter(t *testing.T, objects string) {
	storage := filesystem.NewStorage(osfs.New(filepath.Dir(objects)), cache.NewObjectLRUDefault())
	for i, n := 0, 0; n < 10; i++ {
		blob := new(plumbing.MemoryObject)
		blob.SetType(plumbing.BlobObject)
		fmt.Fprint(blob, i)
		if strings.HasPrefix(blob.Hash().String(), "17") {
			_, err := storage.SetEncodedObject(blob)
			check(t, err)
			n++
		}
	}
}

func TestUnpushedWorkOutlivesItsMirror(t *testing.T) {
	w := newWorld(t, standin.Files{".agent/reviewer": `await go; result '{"verdict":"approve"}'`})
	w.Start()
	issue := w.Alice.OpenIssue("Greet", "", "fsd")
	awaitReview(t, w.Store, w.Repo, issue)
	w.Installation.Select(w.Repo, false)
	w.awaitRetired()
	w.Settle()
	check(t, w.Bot.CollectGarbage(t.Context()))
	equal(t, "the mirror is kept", exists(w.Bot.MirrorDir(w.ID())), false)
	w.Signal("go")
	w.Installation.Select(w.Repo, true)
	w.awaitSaid(w.Repo, issue, ready)
	developedOnce(t, w.Store, w.Repo, issue)
}

func TestWorkThatWasAbandonedCanBeTakenUpAgain(t *testing.T) {
	w := newWorld(t, nil)
	w.Start()
	issue := w.Alice.OpenIssue("Greet", "", "fsd")
	w.awaitSaid(w.Repo, issue, ready)
	w.Settle()
	check(t, w.Store.Abandon(t.Context(), time.Now().Add(time.Hour)))
	w.approve(w.Repo, issue)
	equal(t, "steps of the developer's since", len(steps(t, w.Store, w.Repo, issue, loop.KindDevelop)), 0)
}
