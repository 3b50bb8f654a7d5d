package standin

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var gitPath = regexp.MustCompile(`^/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)$`)

// serveGit speaks git's smart HTTP protocol.
func (s *Server) serveGit(w http.ResponseWriter, req *http.Request, name, service string) {
	greeting := service == "info/refs"
	if greeting {
		service = req.URL.Query().Get("service")
	}
	pushing := service == "git-receive-pack"
	r, who, err := s.admitGit(req, name, pushing)
	body := io.Reader(req.Body)
	if err == nil && req.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
	}
	if err != nil {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, err.Error(), refusalReply(err).status)
		return
	}
	w.Header().Set("Content-Type", "application/x-"+service+pick(greeting, "-advertisement", "-result"))
	protocol := req.Header.Get("Git-Protocol")
	switch {
	case pushing && greeting:
		_, _ = io.WriteString(w, r.advertise())
	case pushing:
		r.receive(w, req, who, bufio.NewReader(body))
	case greeting && protocol == "version=2": // the same for every repository
		_, _ = io.WriteString(w, packet("version 2\n")+packet("ls-refs=unborn\n")+packet("fetch=shallow filter\n")+packet("object-format=sha1\n")+flush)
	default:
		cmd := r.command("upload-pack", "--stateless-rpc", ".")
		if greeting {
			cmd = r.command("upload-pack", "--stateless-rpc", "--advertise-refs", ".")
			_, _ = io.WriteString(w, packet("# service=git-upload-pack\n")+flush)
		}
		wants, _ := io.ReadAll(io.LimitReader(body, maxRequest)) // HTTP/1 cannot read on once it writes
		cmd.Env, cmd.Stdin, cmd.Stdout = append(cmd.Env, "GIT_PROTOCOL="+protocol), bytes.NewReader(wants), w
		_ = cmd.Run() // git tells the client what went wrong
	}
}

func (s *Server) admitGit(req *http.Request, name string, pushing bool) (*Repo, identity, error) {
	defer s.read()()
	r := s.names[strings.ToLower(name)]
	who, err := s.identify(credential(req))
	switch {
	case err != nil:
	case who.app != nil && who.install == nil:
		err = errCredentials
	case who.user == nil && (r == nil || r.settings.Private):
		err = errAnonymous
	case r == nil:
		err = errNotFound
	default:
		err = who.may(r, pushing, "contents", pick(pushing, Write, Read))
	}
	return r, who, err
}

const flush = "0000"

func packet(line string) string { return fmt.Sprintf("%04x%s", len(line)+4, line) }

func (r *Repo) advertise() string {
	defer r.s.read()()
	var lines []string
	for _, ref := range r.refsUnder("refs/") {
		if !strings.HasPrefix(ref, "refs/pull/") {
			lines = append(lines, r.refs[ref]+" "+ref)
		}
	}
	if lines == nil {
		lines = []string{noCommit + " capabilities^{}"}
	}
	lines[0] += "\x00report-status delete-refs atomic ofs-delta object-format=sha1"
	return packet("# service=git-receive-pack\n") + flush + strings.Join(each(lines, func(l string) string { return packet(l + "\n") }), "") + flush
}

// An update is what a push asks of one ref. No commit is "".
type update struct{ old, sha, ref string }

// readUpdates reads the part of a push that comes before its pack.
func readUpdates(in io.Reader) (updates []update, atomic bool, err error) {
	for {
		var size [4]byte
		if _, err := io.ReadFull(in, size[:]); err != nil || string(size[:]) == flush {
			return updates, atomic, err
		}
		n, err := strconv.ParseUint(string(size[:]), 16, 16)
		if err != nil || n < 4 {
			return nil, false, errors.New("not a git push")
		}
		line := make([]byte, n-4)
		if _, err := io.ReadFull(in, line); err != nil {
			return nil, false, err
		}
		command, options, _ := strings.Cut(string(line), "\x00")
		atomic = atomic || slices.Contains(strings.Fields(options), "atomic")
		if f := strings.Fields(command); len(f) == 3 {
			updates = append(updates, update{strings.TrimPrefix(f[0], noCommit), strings.TrimPrefix(f[1], noCommit), f[2]})
		}
	}
}

// receive takes a push. git stores the objects, and the refs move here, so that
// the rules need no hook.
func (r *Repo) receive(w http.ResponseWriter, req *http.Request, who identity, in *bufio.Reader) {
	updates, atomic, err := readUpdates(in)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	if err != nil || len(updates) == 0 { // git probes ahead of a large push
		return
	}
	summary := Request{Method: req.Method, Path: req.URL.Path, Route: GitPush, Write: true}
	for _, u := range updates {
		summary.Body = fmt.Appendf(summary.Body, "%s %s %s\n", pick(u.old == "", noCommit, u.old), pick(u.sha == "", noCommit, u.sha), u.ref)
	}
	r.s.exchange(w, req, who.describe(summary), func() reply {
		defer r.s.read()()
		if err := r.unpack(in); err != nil {
			return refusalReply(err)
		}
		report, moved := r.apply(who, updates, atomic)
		return reply{status: http.StatusOK, body: []byte(packet("unpack ok\n") + report + flush), declined: !moved}
	})
}

func (r *Repo) unpack(in *bufio.Reader) error {
	r.s.mu.Unlock()
	header, _ := in.Peek(12) // a deletion has no pack
	r.s.mu.Lock()
	if len(header) < 12 || binary.BigEndian.Uint32(header[8:]) == 0 {
		return nil
	}
	if binary.BigEndian.Uint32(header[8:]) < 100 {
		_, err := r.git(in, "unpack-objects", "-q")
		return err
	}
	defer r.store.Reindex()
	_, err := r.git(in, "index-pack", "--stdin", "--fix-thin")
	return err
}

// apply makes the updates that are allowed, and reports on each.
func (r *Repo) apply(who identity, updates []update, atomic bool) (report string, moved bool) {
	defer r.lockRefs()()
	objection := func(u update) string {
		if now := r.refs[u.ref]; now != u.old {
			return fmt.Sprintf("cannot lock ref '%s': is at %s but expected %s", u.ref, now, u.old)
		}
		return r.objection(who, u.ref, u.sha)
	}
	doomed := atomic && slices.ContainsFunc(updates, func(u update) bool { return objection(u) != "" })
	for _, u := range updates {
		why := objection(u)
		if why == "" && doomed {
			why = "atomic transaction failed"
		} else if why == "" {
			if err := r.move(who.user, u.ref, u.sha); err != nil {
				why = err.Error()
			}
		}
		moved = moved || why == ""
		report += packet(pick(why == "", "ok "+u.ref, "ng "+u.ref+" "+why) + "\n")
	}
	return report, moved
}
