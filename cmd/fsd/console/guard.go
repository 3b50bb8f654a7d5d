package console

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// policy lets a page use the console's own script, styles and stream, and nothing else.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// maxForm is the most bytes that a form may send.
const maxForm = 256 << 10

// guard admits a request only if it names this server, comes from the console's
// own pages or from no page at all, and holds the token.
func (s *Server) guard(next http.Handler) http.Handler {
	// Browsers share cookies between ports, and a machine may run several consoles.
	own := url.URL{Host: s.host}
	cookieName := "fsd-" + own.Port()

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")

		cookie, _ := r.Cookie(cookieName)
		switch {
		case !knownHost(r.Host, own.Hostname()):
			http.Error(w, "The console does not answer to this host name.", http.StatusForbidden)
		case foreign(r):
			http.Error(w, "The console takes no requests from other sites.", http.StatusForbidden)
		case r.Method == http.MethodGet && s.opens(r.URL.Query().Get("token")):
			// A strict cookie would be held back after a link on another site, such as a web terminal.
			http.SetCookie(w, &http.Cookie{Name: cookieName, Value: s.opts.Token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
			http.Redirect(w, r, "/", http.StatusSeeOther)
		case cookie != nil && s.isToken(cookie.Value), s.isToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
			r.Body = http.MaxBytesReader(w, r.Body, maxForm)
			next.ServeHTTP(w, r)
		default:
			http.Error(w, "Open the link that fsd printed when it started.", http.StatusUnauthorized)
		}
	})
}

func (s *Server) isToken(given string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(s.opts.Token)) == 1
}

// opens reports whether a link's token is the server's own, or one that was good until now.
func (s *Server) opens(given string) bool {
	_, unused := s.tickets.LoadAndDelete(given)
	return unused || s.isToken(given)
}

// knownHost refuses names that someone else could point at this machine. An
// address can't be repointed, and any port will do, as tunnels change it.
func knownHost(hostport, own string) bool {
	name := (&url.URL{Host: hostport}).Hostname()
	return net.ParseIP(name) != nil || strings.EqualFold(name, "localhost") || strings.EqualFold(name, own)
}

// foreign reports whether a page of another origin made the request. That
// includes other ports of this machine, which a SameSite cookie lets through.
func foreign(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host
}
