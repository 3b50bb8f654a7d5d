package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// cacheVariables point each tool at its folder in the repository's cache.
var cacheVariables = [][2]string{
	{"GOMODCACHE", "go/mod"},
	{"GOCACHE", "go/build"},
	{"npm_config_cache", "npm"},
	{"COREPACK_HOME", "corepack"},
	{"YARN_CACHE_FOLDER", "yarn"},
	{"YARN_GLOBAL_FOLDER", "yarn-global"},
	{"XDG_DATA_HOME", "data"}, // pnpm's store, uv's interpreters
	{"XDG_CACHE_HOME", "xdg"}, // pip, uv, Poetry, Composer, Deno, Playwright, linters
	{"PIP_CACHE_DIR", "pip"},
	{"BUN_INSTALL_CACHE_DIR", "bun"},
	{"CARGO_HOME", "cargo"},
	{"GRADLE_USER_HOME", "gradle"},
	{"BUNDLE_PATH", "bundler"},
	{"NUGET_PACKAGES", "nuget"},
}

// prepareCache returns the folder that a box gets as its cache, and whether that needs a layer over it.
func (s *Sandbox) prepareCache(ctx context.Context, spec Spec, scratch string) (dir string, layered bool, err error) {
	if spec.Cache == "" {
		return "", false, nil
	}
	if dir, err = ensureDir(spec.Cache); err != nil {
		return "", false, err
	}
	switch {
	case spec.WriteCache || !s.Contained(): // with no boundary, a copy would protect nothing
		return dir, false, nil
	case s.layers:
		return dir, true, nil
	}
	copied, err := ensureDir(filepath.Join(scratch, "cache"))
	if err != nil {
		return "", false, err
	}
	// cp keeps links as links, and shares blocks where the file system can.
	share := "--reflink=auto"
	if runtime.GOOS == "darwin" {
		share = "-c"
	}
	if exec.CommandContext(ctx, "cp", "-RPp", share, dir+"/.", copied).Run() == nil {
		return copied, false, nil
	}
	// Half a cache is worse than a cold one.
	if err := RemoveAll(copied); err != nil {
		return "", false, fmt.Errorf("copying the dependency cache: %w", err)
	}
	return copied, false, os.Mkdir(copied, 0o700)
}
