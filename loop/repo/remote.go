package repo

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// A Remote is where a mirror fetches from and pushes to.
type Remote struct {
	URL   string // http, https, or a local path
	Token string // given only to the one run of git that needs it, and never stored
	// CAFile holds the certificates to trust for URL. git reads it in place of its usual file of them.
	CAFile string
}

const heads = "refs/heads/"

// call returns a run of git in which r is the remote called origin.
func (r Remote) call(args ...string) call {
	url, config := r.URL, []string{"http.lowSpeedLimit", "1", "http.lowSpeedTime", "120"}
	if abs, err := filepath.Abs(url); err == nil && !strings.Contains(url, "://") {
		// Before 2.48, git serves a folder of another owner only if the user's settings, which it cannot see here, allow that.
		url, config = abs, []string{"remote.origin.uploadpack", "git -c 'safe.directory=*' upload-pack"}
	}
	config = append(config, "remote.origin.url", url)
	if r.Token != "" {
		// git would send the header on to wherever it was redirected.
		config = append(config, "http.followRedirects", "false",
			"http.extraHeader", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("x-access-token:"+r.Token)))
	}
	c := call{args: args, config: config}
	if r.CAFile != "" {
		c.env = []string{"GIT_SSL_CAINFO=" + r.CAFile}
	}
	return c
}

// badRef matches what git forbids in a ref's name, and so all that could change the meaning of a refspec.
var badRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^/|[/.]$|^$`)

func checkRef(name string) error {
	if badRef.MatchString(name) {
		return fmt.Errorf("%q cannot be the name of a branch", name)
	}
	return nil
}

// Fetch makes the named branches, or all if none is named, as they are on
// remote. A name may hold one *, as in fsd/*. A branch that remote lacks is no
// error, and is deleted from the mirror.
func (m *Mirror) Fetch(ctx context.Context, remote Remote, branches ...string) error {
	if len(branches) == 0 {
		branches = []string{"*"}
	}
	var specs []string
	for _, name := range branches {
		if err := checkRef(strings.Replace(name, "*", "x", 1)); err != nil {
			return err
		}
		specs = append(specs, "+"+heads+name+":"+heads+name)
	}
	unlock, err := m.lockRefs(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for len(specs) > 0 {
		gone, err := m.fetch(ctx, remote, specs)
		left := slices.DeleteFunc(slices.Clone(specs), func(spec string) bool { return spec == "+"+gone+":"+gone })
		if len(left) == len(specs) {
			return err
		}
		if _, err := m.git(ctx, "update-ref", "-d", gone); err != nil {
			return err
		}
		specs = left
	}
	return nil
}

var noSuchRef = regexp.MustCompile(`(?m)(?:couldn't find remote ref|not our ref) ([^ \n]+)$`)

// fetch also returns the ref, if any, for lack of which it failed.
func (m *Mirror) fetch(ctx context.Context, remote Remote, specs []string, config ...string) (gone string, err error) {
	args := []string{"fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance",
		"--no-recurse-submodules", "--no-show-forced-updates", "--update-shallow", "origin"}
	c := remote.call(append(args, specs...)...)
	c.config = slices.Concat(c.config, config, []string{"advice.fetchShowForcedUpdates", "false"})
	_, err = m.run(ctx, c)
	if failure, ok := errors.AsType[*gitError](err); ok {
		if match := noSuchRef.FindStringSubmatch(failure.stderr); match != nil {
			return match[1], fmt.Errorf("the remote has no %s, so it is %w", match[1], ErrMissing)
		}
		if strings.Contains(failure.stderr, "from promisor remote") {
			return "", fmt.Errorf("%s is a partial clone, and fsd needs all of its history; run `git fetch --refetch --no-filter` there", remote.URL)
		}
	}
	return "", err
}

// FetchCommit fetches one ref, such as refs/pull/7/head, or one commit by its
// id, and returns the commit. The error is [ErrMissing] if remote lacks it.
func (m *Mirror) FetchCommit(ctx context.Context, remote Remote, ref string) (commit string, err error) {
	const fetched = "refs/fsd/fetched"
	if err := checkRef(ref); err != nil {
		return "", err
	}
	unlock, err := m.lockRefs(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	// No branch will say whether it arrived whole, so keep its pack: unpacking writes a commit before its files.
	if _, err := m.fetch(ctx, remote, []string{"+" + ref + ":" + fetched}, "fetch.unpackLimit", "1"); err != nil {
		return "", err
	}
	err = m.objects.use(func(s *filesystem.Storage) error {
		ref, err := s.Reference(fetched)
		if err == nil {
			commit = ref.Hash().String()
		}
		return err
	})
	return commit, err
}

// Branches returns the commit of each branch, as last fetched or pushed.
func (m *Mirror) Branches(ctx context.Context) (map[string]string, error) {
	branches, err := m.readBranches()
	if err == nil {
		return branches, nil
	}
	// go-git fails on a ref that git is just then writing.
	unlock, err := m.lockRefs(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return m.readBranches()
}

// readBranches leaves the objects' reader idle, so that a sweep alone keeps no pack's index in memory.
func (m *Mirror) readBranches() (map[string]string, error) {
	refs, err := dotgit.New(osfs.New(m.dir)).Refs()
	branches := map[string]string{}
	for _, ref := range refs {
		if name, ok := strings.CutPrefix(string(ref.Name()), heads); ok && !strings.HasSuffix(name, ".lock") {
			branches[name] = ref.Hash().String()
		}
	}
	return branches, err
}
