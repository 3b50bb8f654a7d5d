package repo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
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

	mu      sync.Mutex
	storage *filesystem.Storage // nil while idle
	packs   []string            // those that storage knows
	idle    *time.Timer
}

// recent holds the small objects that were last read. All mirrors share it, so that it does not grow with their number.
var recent, _ = lru.New[objectKey, *plumbing.MemoryObject](512)

type objectKey struct {
	owner *objects
	id    plumbing.Hash
}

// use calls do, and calls it again if it failed and git has since added or removed packs.
func (o *objects) use(do func(*filesystem.Storage) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.storage == nil {
		o.load(o.listPacks())
		o.idle = time.AfterFunc(time.Minute, o.unload)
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

// unload frees the packs' indexes.
func (o *objects) unload() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.storage != nil {
		o.idle.Stop()
		o.storage = nil
	}
}

// forget is unload that also drops what has been read, which git may have deleted.
func (o *objects) forget() {
	o.unload()
	for _, key := range recent.Keys() {
		if key.owner == o {
			recent.Remove(key)
		}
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

// loose opens an object that is in no pack, and reads its header. go-git would
// leave the file open after a question about its size, and keep a second copy of it.
func (o *objects) loose(id plumbing.Hash, do func(kind plumbing.ObjectType, size int64, content io.Reader) error) error {
	file, err := os.Open(filepath.Join(o.dir, "objects", id.String()[:2], id.String()[2:]))
	if err != nil {
		return err
	}
	defer file.Close()
	object, err := objfile.NewReader(file)
	if err != nil {
		return err
	}
	defer object.Close()
	kind, size, err := object.Header()
	if err != nil {
		return err
	}
	return do(kind, size, object)
}

func (o *objects) size(id plumbing.Hash) (size int64, err error) {
	err = o.loose(id, func(_ plumbing.ObjectType, n int64, _ io.Reader) error { size = n; return nil })
	if errors.Is(err, fs.ErrNotExist) {
		err = o.use(func(s *filesystem.Storage) (err error) { size, err = s.EncodedObjectSize(id); return err })
	}
	return size, missing(id, err)
}

// read returns an object in memory, which needs no lock to use and must not be changed.
func (o *objects) read(id plumbing.Hash) (*plumbing.MemoryObject, error) {
	copied, ok := recent.Get(objectKey{o, id})
	if ok {
		return copied, nil
	}
	take := func(kind plumbing.ObjectType, _ int64, content io.Reader) error {
		copied = &plumbing.MemoryObject{}
		copied.SetType(kind)
		_, err := io.Copy(copied, content)
		return err
	}
	err := o.loose(id, take)
	if errors.Is(err, fs.ErrNotExist) {
		err = o.use(func(s *filesystem.Storage) error {
			stored, err := s.EncodedObject(plumbing.AnyObject, id)
			if err != nil {
				return err
			}
			r, err := stored.Reader()
			if err != nil {
				return err
			}
			defer r.Close()
			return take(stored.Type(), stored.Size(), r)
		})
	}
	if err == nil && copied.Size() <= 16<<10 {
		copied.Hash() // which it would otherwise note down while it is shared
		recent.Add(objectKey{o, id}, copied)
	}
	return copied, missing(id, err)
}

func (o *objects) write(kind plumbing.ObjectType, data []byte) (id plumbing.Hash, err error) {
	object := &plumbing.MemoryObject{}
	object.SetType(kind)
	if _, err := object.Write(data); err != nil {
		return id, err
	}
	if recent.Contains(objectKey{o, object.Hash()}) {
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
