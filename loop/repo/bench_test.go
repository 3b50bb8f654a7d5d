package repo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func BenchmarkTask(b *testing.B) {
	for _, size := range []int{20, 12_000} {
		var files []string
		for i := range size {
			files = append(files, fmt.Sprintf("p%d/q%d/f%d.go", i/200, i/12, i), strings.Repeat(fmt.Sprintf("line %d\n", i), 300))
		}
		f := setUp(b)
		start := f.commit("", files...)
		check(b, f.Push(f.ctx, f.remote, Update{"main", start, ""}))
		f = f.another()
		check(b, f.Fetch(f.ctx, f.remote, "main"))

		b.Run(fmt.Sprint("checkout/", size), func(b *testing.B) {
			for b.Loop() {
				check(b, f.Checkout(f.ctx, start, b.TempDir()))
			}
		})
		b.Run(fmt.Sprint("collect/", size), func(b *testing.B) {
			dir := f.clone(start)
			for i := 0; b.Loop(); i++ {
				check(b, os.WriteFile(filepath.Join(dir, files[0]), fmt.Append(nil, i), 0o600))
				must(f.Collect(f.ctx, in(dir), start))
			}
		})
		b.Run(fmt.Sprint("read/", size), func(b *testing.B) {
			for b.Loop() {
				must(f.Read(f.ctx, start, files[0]))
			}
		})
		b.Run(fmt.Sprint("fetch/", size), func(b *testing.B) {
			for b.Loop() {
				check(b, f.Fetch(f.ctx, f.remote, "main", "fsd/*"))
			}
		})
	}
}
