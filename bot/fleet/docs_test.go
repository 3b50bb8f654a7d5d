package fleet

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheTestsThatTheDocsNameExist(t *testing.T) {
	root, known := os.DirFS("../.."), map[string]bool{}
	declared, named := regexp.MustCompile(`(?m)^func (Test\w+)\(`), regexp.MustCompile("`(Test\\w+|[\\w-]+\\.txtar)`")
	check(t, fs.WalkDir(root, ".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && len(path) > 1 && path[0] == '.':
			return fs.SkipDir
		case strings.HasPrefix(path, "bot/testdata/"):
			known[d.Name()] = true
		case strings.HasSuffix(path, "_test.go"):
			src, err := fs.ReadFile(root, path)
			for _, m := range declared.FindAllSubmatch(src, -1) {
				known[string(m[1])] = true
			}
			return err
		}
		return nil
	}))
	for _, page := range []string{"docs/failures.md", "docs/limits.md", "docs/fleet.md"} {
		text, err := fs.ReadFile(root, page)
		check(t, err)
		names := named.FindAllSubmatch(text, -1)
		equal(t, page+" names a test", len(names) > 0, true)
		for _, m := range names {
			equal(t, page+": "+string(m[1])+" exists", known[string(m[1])], true)
		}
	}
}
