package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/net/netutil"
)

// serveTunnel answers CONNECT.
func (p *Proxy) serveTunnel(w http.ResponseWriter, r *http.Request) {
	a := parseAddress(r.Host)
	join, err := p.open(a)
	if err != nil {
		badGateway(w, err)
		return
	}
	conn, rw, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // the server speaks only HTTP/1, which can always be taken over
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	join(buffered{conn, rw.Reader})
}

// Forward joins each connection to l with the host that entry names, in the background, until Close.
// It is for what the owner runs on the machine's loopback, which tools never ask a proxy for.
func (p *Proxy) Forward(l net.Listener, entry string) {
	l = netutil.LimitListener(l, maxConnections)
	context.AfterFunc(p.ctx, func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				if join, err := p.open(parseAddress(entry)); err == nil {
					join(conn)
				} else {
					conn.Close()
				}
			}()
		}
	}()
}

// open connects to a, and returns a function that serves a client's connection from it.
func (p *Proxy) open(a address) (join func(net.Conn), err error) {
	if scheme := p.gateway.schemeFor(a); scheme != "" {
		return func(client net.Conn) { p.serveRegistry(client, scheme, a) }, nil
	}
	var server net.Conn
	err = p.reach(a, func(trusted bool) (err error) {
		server, err = p.gateway.dial(p.ctx, a, trusted)
		return err
	})
	return func(client net.Conn) { splice(p.ctx, client, server) }, err
}

// splice copies both ways until both sides have finished, or ctx ends.
func splice(ctx context.Context, a, b net.Conn) {
	hangUp := func() { a.Close(); b.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	pass := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			hangUp()
		}
	}
	var wg sync.WaitGroup
	wg.Go(func() { pass(a, b) })
	pass(b, a)
	wg.Wait()
}

// serveRegistry reads the requests in a tunnel to a private registry, so that downloads get its credential.
func (p *Proxy) serveRegistry(client net.Conn, scheme string, a address) {
	l := newSingle(client)
	if scheme == "https" {
		l.conn = p.gateway.authority.serve(l.conn, a.host)
	}
	host := strings.TrimSuffix(a.dialable(), map[string]string{"http": ":80", "https": ":443"}[scheme])
	p.serve(l, func(w http.ResponseWriter, r *http.Request) {
		target := *r.URL
		target.Scheme, target.Host, target.Opaque = scheme, host, ""
		p.serveURL(w, r, &target)
	})
}

var errServed = errors.New("the connection has ended")

// single is a listener with one connection, which lasts as long as that does.
type single struct {
	conn  net.Conn
	addr  net.Addr
	ended chan struct{}
	end   func()
}

func newSingle(conn net.Conn) *single {
	l := &single{addr: conn.LocalAddr(), ended: make(chan struct{})}
	l.end = sync.OnceFunc(func() { conn.Close(); close(l.ended) })
	l.conn = ending{conn, l}
	return l
}

func (l *single) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.ended
	return nil, errServed
}

func (l *single) Close() error   { l.end(); return nil }
func (l *single) Addr() net.Addr { return l.addr }

// ending is a connection that closes its listener.
type ending struct {
	net.Conn
	l *single
}

func (c ending) Close() error { return c.l.Close() }
