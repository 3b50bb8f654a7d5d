package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/semaphore"
)

const (
	maxBody   = 25 << 20 // GitHub sends nothing larger
	smallBody = 64 << 10 // nearly every delivery is smaller

	// A body must be held before its signature can be checked, so anyone can
	// make us hold one. Large ones share this much, and wait their turn.
	largeBodies = 2 * maxBody

	// patience is as long as any GitHub waits for an answer.
	patience = 30 * time.Second
)

var (
	errSignature = echo.NewHTTPError(http.StatusUnauthorized, "the X-Hub-Signature-256 header is missing or wrong")
	errTooLarge  = echo.NewHTTPError(http.StatusRequestEntityTooLarge, "the body is over 25 MB")
	errCutShort  = echo.NewHTTPError(http.StatusBadRequest, "the body was cut short")
	errPayload   = echo.NewHTTPError(http.StatusBadRequest, "the payload is not a JSON object")
	errBusy      = echo.NewHTTPError(http.StatusServiceUnavailable, "too many large deliveries at once")
)

type intake struct {
	deliver func(Delivery)
	scratch sync.Pool
	large   *semaphore.Weighted
}

// scratch is what one delivery needs, kept for the next.
type scratch struct {
	mac  hash.Hash
	body [smallBody]byte
}

func newIntake(secret string, deliver func(Delivery)) *intake {
	in := &intake{deliver: deliver, large: semaphore.NewWeighted(largeBodies)}
	in.scratch.New = func() any { return &scratch{mac: hmac.New(sha256.New, []byte(secret))} }
	return in
}

func (in *intake) take(c echo.Context) error {
	req := c.Request()
	if req.ContentLength > maxBody {
		return errTooLarge
	}
	digits, ok := strings.CutPrefix(req.Header.Get("X-Hub-Signature-256"), "sha256=")
	signature, err := hex.DecodeString(digits)
	if !ok || err != nil || len(signature) != sha256.Size {
		return errSignature
	}
	// Only a writer that is not a connection's refuses a deadline.
	_ = http.NewResponseController(c.Response()).SetReadDeadline(time.Now().Add(patience))

	s := in.scratch.Get().(*scratch)
	defer in.scratch.Put(s)
	body, err := fill(s.body[:0], req.Body)
	if err == nil && len(body) == smallBody {
		size := req.ContentLength
		if size < 0 {
			size = maxBody
		}
		ctx, cancel := context.WithTimeout(req.Context(), patience)
		defer cancel()
		if in.large.Acquire(ctx, size) != nil {
			return errBusy
		}
		defer in.large.Release(size)
		body, err = fill(append(make([]byte, 0, size+1), body...), req.Body)
	}
	if len(body) > maxBody {
		return errTooLarge
	}
	if err != nil {
		return errCutShort
	}

	s.mac.Reset()
	s.mac.Write(body)
	if !hmac.Equal(s.mac.Sum(nil), signature) {
		return errSignature
	}
	d, ok := parse(req.Header.Get("X-GitHub-Event"), body)
	if !ok {
		return errPayload
	}
	in.deliver(d)
	return c.NoContent(http.StatusAccepted)
}

// fill appends to b from r until r ends or b is at its capacity. Unlike
// [io.ReadFull], it tells a body's end from a dropped connection.
func fill(b []byte, r io.Reader) ([]byte, error) {
	for len(b) < cap(b) {
		n, err := r.Read(b[len(b):cap(b)])
		b = b[:len(b)+n]
		if err == io.EOF {
			break
		}
		if err != nil {
			return b, err
		}
	}
	return b, nil
}
