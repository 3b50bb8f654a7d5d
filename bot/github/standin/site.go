package standin

import (
	_ "embed"
	"io"
	"net/http"
	"strconv"
	"strings"

	template "github.com/DataDog/datadog-agent/pkg/template/html"
)

//go:embed site.html
var siteHTML string

var pages = template.Must(template.New("").Parse(siteHTML))

// newSite returns the web pages. Nobody signs in to them: whoever can reach
// the port may look at anything, and register and install Apps.
func (s *Server) newSite() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		names := each(s.repos, (*Repo).fullName)
		s.mu.Unlock()
		show(w, "home", obj{"Title": "Repositories", "Repos": names})
	})
	mux.HandleFunc("GET /-/logs", s.serveLog)
	mux.HandleFunc("POST /settings/apps/new", s.showManifest)
	mux.HandleFunc("POST /organizations/{org}/settings/apps/new", s.showManifest)
	mux.HandleFunc("POST /settings/apps", s.registerManifest)
	mux.HandleFunc("/apps/{slug}", s.serveInstall)
	mux.HandleFunc("/apps/{slug}/installations/new", s.serveInstall)
	mux.HandleFunc("/", s.serveRepoPage)
	return mux
}

func show(w http.ResponseWriter, page string, data obj) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = pages.ExecuteTemplate(w, page, data) // the client may be gone
}

// serveLog is the storage host, which takes each address once and no token.
func (s *Server) serveLog(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	log, ok := s.logs[req.FormValue("secret")]
	delete(s.logs, req.FormValue("secret"))
	s.mu.Unlock()
	if !ok || req.Header.Get("Authorization") != "" {
		http.Error(w, "The address has expired, or the request has credentials.", http.StatusForbidden)
		return
	}
	showText(w, log)
}

func showText(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, text)
}

func (s *Server) serveRepoPage(w http.ResponseWriter, req *http.Request) {
	parts := append(strings.SplitN(strings.Trim(req.URL.Path, "/"), "/", 5), "", "", "", "")
	s.mu.Lock()
	r := s.names[strings.ToLower(parts[0]+"/"+parts[1])]
	s.mu.Unlock()
	if r == nil {
		http.NotFound(w, req)
		return
	}
	kind, name := parts[2], parts[3]
	n, _ := strconv.Atoi(name)
	switch is := r.Issue(n); {
	case name == "":
		show(w, "repo", obj{"Title": r.FullName(), "Issues": r.Issues(), "Pulls": r.Pulls()})
	case (kind == "issues" || kind == "pull") && is.Number != 0:
		data := obj{"Title": is.Title, "Repo": r.FullName(), "Issue": is, "Comments": r.Comments(n)}
		if p := r.Pull(n); p.Number != 0 {
			diff := ofIssue(r, n, true, func(is *issue) string { return r.diffText(is.pull.base, is.pull.head) })
			data.with(obj{"Pull": p, "Reviews": r.Reviews(n), "Threads": r.ReviewComments(n), "Checks": r.CheckRuns(p.Head), "Diff": diff})
		}
		show(w, "issue", data)
	default:
		if text, ok := r.plainPage(kind, name, parts[4]); ok {
			showText(w, text)
		} else {
			http.NotFound(w, req)
		}
	}
}

func (r *Repo) diffText(base, head string) string {
	files, err := r.diff(base, head)
	if err != nil {
		return err.Error()
	}
	return unified(files)
}

// plainPage returns a file, a commit or a check run as text.
func (r *Repo) plainPage(kind, name, path string) (string, bool) {
	defer r.s.read()()
	id, _ := strconv.ParseInt(name, 10, 64)
	switch sha, run := r.resolve(name), r.runs[id]; {
	case kind == "blob":
		return r.file(sha, path)
	case kind == "commit" && sha != "":
		return r.commit(sha).String() + r.diffText("", sha), true
	case kind == "runs" && run != nil:
		return strings.Join([]string{run.Name + ": " + run.Conclusion, run.Output.Title, run.Output.Summary, run.log}, "\n\n"), true
	}
	return "", false
}
