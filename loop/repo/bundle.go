package repo

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// MaxBundle is the most bytes of compressed work that one step may produce.
const MaxBundle = 100 << 20

const (
	maxUnpacked     = 500 << 20
	maxObjects      = 100_000
	bundleSignature = "# v2 git bundle\n"
)

const ignoreAdvice = "build output and dependencies belong in .gitignore"

var (
	errBundleTooLarge   = fmt.Errorf("the work is %w, at over %d MB compressed; %s", ErrTooLarge, MaxBundle>>20, ignoreAdvice)
	errUnpackedTooLarge = fmt.Errorf("the work is %w, at over %d MB or %d files; %s", ErrTooLarge, maxUnpacked>>20, maxObjects, ignoreAdvice)
)

// Bundle returns commit as a git bundle, for another machine's mirror. It
// leaves out all that the excluded commits hold, which that mirror must fetch.
func (m *Mirror) Bundle(ctx context.Context, commit string, exclude ...string) ([]byte, error) {
	if err := checkIDs(commit); err != nil {
		return nil, err
	}
	revs := []string{commit}
	for _, id := range exclude {
		if id == "" {
			continue
		}
		if has, err := m.Has(ctx, id); err != nil {
			return nil, err
		} else if has {
			revs = append(revs, "^"+id)
		}
	}
	pack, err := m.run(ctx, call{
		args:  []string{"pack-objects", "--quiet", "--stdout", "--revs", "--delta-base-offset"},
		stdin: strings.NewReader(strings.Join(revs, "\n") + "\n"), limit: MaxBundle,
	})
	if errors.Is(err, ErrTooLarge) {
		return nil, errBundleTooLarge
	} else if err != nil {
		return nil, err
	}
	return append([]byte(bundleSignature+commit+" refs/fsd/work\n\n"), pack...), nil
}

// Unbundle checks a bundle and adds its objects to the mirror, moving no branch.
// The error is [ErrMissing] if what the bundle left out has yet to be fetched.
func (m *Mirror) Unbundle(ctx context.Context, bundle []byte) error {
	_, err := m.unbundle(ctx, bundle)
	return err
}

// unbundle returns the object that the bundle names.
func (m *Mirror) unbundle(ctx context.Context, bundle []byte) (head string, err error) {
	header, pack, _ := bytes.Cut(bundle, []byte("\n\n"))
	ref, signed := bytes.CutPrefix(header, []byte(bundleSignature))
	head, _, _ = strings.Cut(string(ref), " ")
	if !signed || checkIDs(head) != nil {
		return "", fmt.Errorf("%w: it is not a bundle", ErrBadWork)
	}
	if has, err := m.Has(ctx, head); has || err != nil {
		return head, err
	}
	count, err := measure(pack)
	if errors.Is(err, ErrTooLarge) {
		return "", errUnpackedTooLarge
	} else if err != nil {
		return "", fmt.Errorf("%w: its bundle is damaged: %w", ErrBadWork, err)
	}

	// With --strict, git keeps no tree or commit that fails fsck, as one with a
	// .git path does, or that names a missing object. Like a fetch, keep only large packs whole.
	args := []string{"unpack-objects", "-q", "--strict"}
	if count >= 100 {
		args = []string{"index-pack", "--stdin", "--fix-thin", "--strict"}
	}
	_, err = m.run(ctx, call{args: args, stdin: bytes.NewReader(pack)})
	if failure, ok := errors.AsType[*gitError](err); ok {
		switch said := failure.stderr; {
		case strings.Contains(said, "fsck error"):
			return "", fmt.Errorf("%w: %w", ErrBadWork, err)
		case strings.Contains(said, "unexpected type"), strings.Contains(said, "did not receive expected object"):
			return "", fmt.Errorf("what the bundle builds on is %w: %w", ErrMissing, err)
		}
	}
	if err != nil {
		return "", err
	}
	if has, err := m.Has(ctx, head); !has {
		return "", errors.Join(fmt.Errorf("the bundle's commit is %w", ErrMissing), err)
	}
	return head, nil
}

// measure counts a pack's objects, and refuses one that would unpack too large, before git sees it.
func measure(pack []byte) (count uint32, err error) {
	scanner := packfile.NewScanner(bytes.NewReader(pack))
	if _, count, err = scanner.Header(); err != nil {
		return 0, err
	} else if count > maxObjects {
		return 0, ErrTooLarge
	}
	left := uint64(maxUnpacked)
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return 0, err
		}
		size := uint64(header.Length)
		if size > left {
			return 0, ErrTooLarge
		}
		content := &sample{left: header.Length}
		if _, _, err := scanner.NextObject(content); err != nil {
			return 0, err
		}
		if header.Type.IsDelta() {
			// A delta opens with the sizes of its base and of its result.
			_, n := binary.Uvarint(content.start)
			result, m := binary.Uvarint(content.start[max(n, 0):])
			if size = max(size, result); n <= 0 || m <= 0 || size > left {
				return 0, ErrTooLarge
			}
		}
		left -= size
	}
	return count, nil
}

// A sample keeps the start of an object, and fails if it is longer than it claimed.
type sample struct {
	start []byte
	left  int64
}

func (s *sample) Write(p []byte) (int, error) {
	if s.left -= int64(len(p)); s.left < 0 {
		return 0, errors.New("an object is longer than its header says")
	}
	s.start = append(s.start, p[:min(len(p), 2*binary.MaxVarintLen64-len(s.start))]...)
	return len(p), nil
}
