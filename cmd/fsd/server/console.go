package server

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"fsd/cmd/fsd/console"
	"fsd/config"
)

// LinkFile is where a running server keeps its console's link, which no log may hold.
func LinkFile(m config.Machine) string { return filepath.Join(m.StateDir, "console-link") }

func (s *Server) openConsole(ctx context.Context) error {
	m := s.opts.Machine
	token, err := lastingToken(filepath.Join(m.StateDir, "console-token"))
	if err != nil {
		return err
	}
	// People can still watch, and answer an agent, while the server drains.
	web, err := console.Start(context.WithoutCancel(ctx), console.Options{
		Addr: m.Console, AnyPort: true, Token: token, Drivers: []console.Driver{s.Bot},
		Machine: s.opts.Reload, Metrics: s.metrics.handler(), Log: s.log,
	})
	if err != nil {
		return err
	}
	s.onClose(web.Close)
	s.ConsoleURL = web.URL()
	return os.WriteFile(LinkFile(m), []byte(s.ConsoleURL+"\n"), 0o600)
}

// lastingToken returns the token in a file, having made one if there is none.
func lastingToken(file string) (string, error) {
	saved, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if token := strings.TrimSpace(string(saved)); token != "" {
		return token, nil
	}
	token := rand.Text()
	return token, os.WriteFile(file, []byte(token+"\n"), 0o600)
}
