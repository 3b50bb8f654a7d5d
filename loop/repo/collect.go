package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// snapshot stages the work tree in a git folder of its own, given $start and
// $objects. So it neither depends on nor disturbs what the agent did to .git.
//
// Files that the agent added by force are kept although they are ignored. git
// takes a nested repository for plain files once the index names a path in it,
// so each gets a placeholder, which git add then finds to be deleted.
//
// git trusts no file that is as new as its index, as all of a fresh clone are. A
// refresh only reads them, where git add would store each of them again.
//
// A file that was committed with line ends that its attributes forbid is one
// that git add would mend, touched or not. If its bytes are as they were, it is put back.
const snapshot = `
GIT_DIR=$(mktemp -d)
trap 'rm -rf "$GIT_DIR"' EXIT
unset GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR GIT_CONFIG_PARAMETERS
export GIT_DIR GIT_WORK_TREE="$PWD" GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 LC_ALL=C
mkdir "$GIT_DIR/refs" "$GIT_DIR/objects" "$GIT_DIR/objects/info"
printf '%s\n' "$objects" >"$GIT_DIR/objects/info/alternates"
echo "$start" >"$GIT_DIR/HEAD"
exclude=.git/info/exclude
[ -f $exclude ] || exclude=/dev/null
printf '[core]\nrepositoryFormatVersion=0\nexcludesFile=%s\nattributesFile=/dev/null\ncompression=1\nsafecrlf=false\n' $exclude >"$GIT_DIR/config"

others() { git ls-files --others --exclude-standard; }
if ! { cp -p ".git/fsd-index-$start" "$GIT_DIR/index" && new=$(others); } 2>/dev/null; then
	rm -f "$GIT_DIR/index"
	git read-tree "$start"
	new=$(others)
fi
while
	case "$new
" in
	*'/
'* | *'/"
'*) ;;
	*) false ;;
	esac
do
	printf '%s\n' "$new" | sed -n 's|^\(.*/\)\("*\)$|100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391	\1.fsd-placeholder\2|p' | git update-index --index-info
	before=$new new=$(others)
	[ "$new" != "$before" ] || break
done
if [ -f .git/index ] && ! [ .git/index -ef ".git/fsd-index-$start" ]; then
	GIT_INDEX_FILE=.git/index git ls-files -z --cached --ignored --exclude-standard 2>/dev/null |
		git update-index -z --add --remove --stdin 2>/dev/null || :
fi
git update-index -q --refresh
git add --all
if [ -n "$(git ls-files -- '*.gitattributes')" ]; then
	git diff-index --cached --diff-filter=M "$start" | sed -n '/^:100/p' >"$GIT_DIR/modified"
	cut -f2 "$GIT_DIR/modified" | git hash-object --no-filters --stdin-paths | paste -d' ' - "$GIT_DIR/modified" |
		sed -n 's|^\([0-9a-f]*\) :[0-9]* \([0-9]*\) \1 [0-9a-f]* M|\2 \1|p' | git update-index --index-info
fi
`

// DiffScript prints the patch from a clone's first commit to its files as they
// are now, and changes nothing in it. Run it with sh -c, inside the sandbox, at
// the top of the clone.
const DiffScript = `set -e
read -r start <.git/fsd-start
read -r objects <.git/objects/info/alternates
` + snapshot + `git -c core.quotePath=false diff-index --cached -p -M "$start"`

const collectScript = snapshot + `tree=$(git write-tree)
printf '` + bundleSignature + `%s refs/fsd/work\n\n' "$tree"
git pack-objects --quiet --stdout --revs --window=0 <<END
$tree
^$start^{tree}
END`

// Collect takes the files of a clone that began at start into the mirror, and
// returns their tree. The files are the work, whatever the agent committed or
// checked out; ignored ones stay behind. run must run script with sh -c inside
// the sandbox, at the top of the clone, with a temporary folder it can write.
//
// Nothing that comes out is trusted. The error is [ErrTooLarge] or [ErrBadWork]
// if the work is at fault, and then says why in words fit for the agent.
func (m *Mirror) Collect(ctx context.Context, run func(ctx context.Context, script string, stdout io.Writer) error, start string) (tree string, err error) {
	before, err := m.root(start)
	if err != nil {
		return "", err
	}
	out := &capped{limit: MaxBundle}
	quoted := "'" + strings.ReplaceAll(m.Objects(), "'", `'\''`) + "'"
	err = run(ctx, "set -e\nstart="+start+"\nobjects="+quoted+collectScript, out)
	if out.full {
		return "", errBundleTooLarge
	} else if err != nil {
		return "", fmt.Errorf("collecting the work: %w", err)
	}
	head, err := m.unbundle(ctx, out.data)
	if err != nil {
		return "", err
	}
	after, err := m.root(head)
	if err == nil {
		err = m.checkWork(ctx, before, after)
	}
	if err != nil {
		return "", err
	}
	return after.String(), nil
}

// ErrBadWork is for work that fsd will not put in a commit.
var ErrBadWork = errors.New("the work cannot be kept")

// checkWork measures the work as a checkout would write it: a small bundle can
// name one large file, or one large folder, a million times.
func (m *Mirror) checkWork(ctx context.Context, before, after plumbing.Hash) error {
	var files, bytes int64
	return m.walkNew(ctx, before, after, "", func(name string, e object.TreeEntry) error {
		switch {
		case e.Mode == filemode.Submodule:
			return fmt.Errorf("%w: %q is a repository of its own; remove its .git to keep its files", ErrBadWork, name)
		case len(name) > 4096:
			return fmt.Errorf("%w: a path is longer than 4096 bytes", ErrBadWork)
		case e.Mode.IsFile():
			size, err := m.objects.size(e.Hash)
			if err != nil {
				return err
			}
			bytes += size
		}
		if files++; files > maxObjects || bytes > maxUnpacked {
			return errUnpackedTooLarge
		}
		return nil
	})
}
