package loop

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zricethezav/gitleaks/v8/detect"

	"fsd/config"
)

// installationToken matches GitHub's long App tokens, which the scanner's rules predate.
var installationToken = regexp.MustCompile(`ghs_[A-Za-z0-9._-]{36,}`)

// scanner holds the compiled rules, which take 14 MB, until they have gone unused for a minute.
var scanner struct {
	sync.Mutex
	rules *detect.Detector
	idle  *time.Timer
}

func detector() *detect.Detector {
	scanner.Lock()
	defer scanner.Unlock()
	if scanner.rules == nil {
		d, err := detect.NewDetectorDefaultConfig()
		if err != nil {
			panic(err) // its rules are compiled in
		}
		d.IgnoreGitleaksAllow = true // else a comment of the agent's would switch it off
		scanner.rules, scanner.idle = d, time.AfterFunc(time.Minute, func() {
			scanner.Lock()
			defer scanner.Unlock()
			scanner.rules = nil
		})
	}
	scanner.idle.Reset(time.Minute)
	return scanner.rules
}

// secrets returns this machine's own, as they are and as base64 would write them.
func (r *Runner) secrets() []string {
	s := r.settings.Load()
	var all []string
	for _, secret := range slices.Concat(s.secrets, s.team.Secrets()) {
		if len(secret) >= 8 { // a shorter one would mask ordinary words
			whole := secret[:len(secret)/3*3]
			all = append(all, secret, base64.StdEncoding.EncodeToString([]byte(whole)))
		}
	}
	return all
}

// masker hides this machine's own secrets. It is quick enough for every line of a transcript.
func (r *Runner) masker() *strings.Replacer { return config.Masker(r.secrets()) }

// Scrub hides this machine's secrets, and whatever looks like anyone else's.
func (r *Runner) Scrub(text string) string {
	text = installationToken.ReplaceAllString(r.masker().Replace(text), config.Masked)
	if len(text) < 16 {
		return text
	}
	for _, found := range detector().DetectString(text) {
		text = strings.ReplaceAll(text, found.Secret, config.Masked)
	}
	return text
}

// scrubJSON scrubs every string in an agent's result.
func (r *Runner) scrubJSON(data []byte) []byte {
	var walk func(v any) any
	walk = func(v any) any {
		switch v := v.(type) {
		case string:
			return r.Scrub(v)
		case []any:
			for i := range v {
				v[i] = walk(v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = walk(v[key])
			}
		}
		return v
	}
	var v any
	if json.Unmarshal(data, &v) != nil {
		return nil
	}
	return encode(walk(v))
}

// leak names the kind of secret in the text added to a file, if there is one.
func (r *Runner) leak(path, added string) string {
	if r.masker().Replace(added) != added {
		return "one of this machine's"
	}
	if installationToken.MatchString(added) {
		return "a GitHub token"
	}
	for _, found := range detector().Detect(detect.Fragment{Raw: added, FilePath: path}) { //nolint:staticcheck // Detect takes no other type
		return found.RuleID
	}
	return ""
}
