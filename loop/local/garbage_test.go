package local

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestARunCollectsTheGarbage(t *testing.T) {
	s := newStory(t, "One")
	place := Locate(s.Machine, s.Root, s.Dirs)
	aged := func(file string, days int, content any) string {
		data, err := json.Marshal(content)
		then := time.Now().AddDate(0, 0, -days)
		s.must(errors.Join(err, replaceFile(file, data), os.Chtimes(file, then, then), os.Chtimes(filepath.Dir(file), then, then)))
		return file
	}
	kept := map[string]bool{
		aged(filepath.Join(s.Root, logsDir, "old"+place.logSuffix()), 31, ""):           false,
		aged(filepath.Join(s.Root, logsDir, "new"+place.logSuffix()), 29, ""):           true,
		aged(place.state("work/caches/old/file"), 31, ""):                               false,
		aged(place.state("../gone/"+placeFile), 91, Place{Root: s.Root + "/gone"}):      false,
		aged(place.state("../unplugged/"+placeFile), 89, Place{Root: s.Root + "/gone"}): true,
		aged(place.state("../resting/"+placeFile), 91, Place{Root: s.Root}):             true,
	}
	s.succeeds()
	for file, want := range kept {
		if _, err := os.Stat(file); (err == nil) != want {
			t.Errorf("%s: kept is %v", file, !want)
		}
	}
}
