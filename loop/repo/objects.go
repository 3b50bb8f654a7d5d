package repo

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"
	"github.com/go-git/go-git/v5/storage/filesystem"
	lru "github.com/hashicorp/golang-lru/v2"
)

// Errors to test for with [errors.Is].
var (
	ErrTooLarge = errors.New("too large")
	// ErrMissing is for an object that the mirror lacks, as opposed to a file that a commit lacks.
	ErrMissing = errors.New("not in the mirror")
)

// objects reads and writes a mirror's objects through go-git, which is not safe
// for concurrent use, lists packs only once, and holds their indexes in memory.
type objects struct {
	dir string
	// recent holds small objects. go-git opens a loose object's file even when it has it in its cache.
	recent *lru.Cache[plumbing.Hash, *plumbing.MemoryObject]

	mu      sync.Mutex
	storage *filesystem.Storage // nil while idle
	packs   []string            // those that storage knows
	idle    *time.Timer
}

// use calls do, and calls it again if it failed and git has since added or removed packs.
func (o *objects) use(do func(*filesystem.Storage) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.storage == nil {
		o.load(o.listPacks())
		o.idle = time.AfterFunc(time.Minute, o.forget)
	}
	o.idle.Reset(time.Minute)
	err := do(o.storage)
	if err != nil {
		if packs := o.listPacks(); !slices.Equal(packs, o.packs) {
			o.load(packs)
			err = do(o.storage)
		}
	}
	return err
}

func (o *objects) load(packs []string) {
	o.packs = packs
	// Set no LargeObjectThreshold: go-git streams the wrong bytes from a delta that steps back in its base.
	o.storage = filesystem.NewStorage(wholePacks{osfs.New(o.dir), packs}, cache.NewObjectLRU(4*cache.MiByte))
}

func (o *objects) forget() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.storage != nil {
		o.idle.Stop()
		o.storage = nil
		o.recent.Purge()
	}
}

// listPacks returns the packs that have an index, which git puts in place last.
func (o *objects) listPacks() (packs []string) {
	files, _ := os.ReadDir(filepath.Join(o.dir, "objects", "pack"))
	for _, f := range files {
		if name, ok := strings.CutSuffix(f.Name(), ".idx"); ok {
			packs = append(packs, name+".pack")
		}
	}
	return packs
}

// wholePacks hides a pack that git is still putting in place, on which go-git would fail.
type wholePacks struct {
	billy.Filesystem
	packs []string // sorted
}

func (w wholePacks) ReadDir(dir string) ([]os.FileInfo, error) {
	files, err := w.Filesystem.ReadDir(dir)
	return slices.DeleteFunc(files, func(f os.FileInfo) bool {
		_, whole := slices.BinarySearch(w.packs, f.Name())
		return !whole && strings.HasSuffix(f.Name(), ".pack") && dir == filepath.Join("objects", "pack")
	}), err
}

func (o *objects) size(id plumbing.Hash) (size int64, err error) {
	// go-git would leave a loose object's file open.
	if loose, err := os.Open(filepath.Join(o.dir, "objects", id.String()[:2], id.String()[2:])); err == nil {
		defer loose.Close()
		object, err := objfile.NewReader(loose)
		if err != nil {
			return 0, err
		}
		defer object.Close()
		_, size, err = object.Header()
		return size, err
	}
	err = o.use(func(s *filesystem.Storage) error {
		size, err = s.EncodedObjectSize(id)
		return err
	})
	return size, missing(id, err)
}

// read returns an object in memory, which needs no lock to use and must not be changed.
func (o *objects) read(id plumbing.Hash) (*plumbing.MemoryObject, error) {
	copied, ok := o.recent.Get(id)
	if ok {
		return copied, nil
	}
	err := o.use(func(s *filesystem.Storage) error {
		stored, err := s.EncodedObject(plumbing.AnyObject, id)
		if err != nil {
			return err
		}
		r, err := stored.Reader()
		if err != nil {
			return err
		}
		defer r.Close()
		copied = &plumbing.MemoryObject{}
		copied.SetType(stored.Type())
		_, err = io.Copy(copied, r)
		return err
	})
	if err == nil && copied.Size() <= 32<<10 {
		copied.Hash() // which it would otherwise note down while it is shared
		o.recent.Add(id, copied)
	}
	return copied, missing(id, err)
}

func (o *objects) write(kind plumbing.ObjectType, data []byte) (id plumbing.Hash, err error) {
	object := &plumbing.MemoryObject{}
	object.SetType(kind)
	if _, err := object.Write(data); err != nil {
		return id, err
	}
	if o.recent.Contains(object.Hash()) {
		return object.Hash(), nil
	}
	err = o.use(func(s *filesystem.Storage) error {
		id, err = s.SetEncodedObject(object)
		return err
	})
	return id, err
}

func missing(id plumbing.Hash, err error) error {
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return fmt.Errorf("%s is %w", id, ErrMissing)
	}
	return err
}
