package github

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/golang-jwt/jwt/v4"
)

// A signer dates the App's signature by GitHub's clock, with all the slack that
// GitHub allows. ghinstallation's own dates fail on a clock half a minute out.
type signer struct {
	rsa ghinstallation.Signer
	now func() time.Time
	// last is used again for five minutes, because an ETag holds for one signature.
	last *atomic.Pointer[signature]
}

type signature struct {
	text string
	made time.Time
}

func newSigner(pem []byte, now func() time.Time) (signer, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM(pem)
	if err != nil {
		return signer{}, fmt.Errorf("the App's private key is not the .pem file that GitHub gives: %w", err)
	}
	return signer{ghinstallation.NewRSASigner(jwt.SigningMethodRS256, key), now, new(atomic.Pointer[signature])}, nil
}

func (s signer) Sign(claims jwt.Claims) (string, error) {
	now := s.now()
	if last := s.last.Load(); last != nil && now.Sub(last.made) > -30*time.Second && now.Sub(last.made) < 5*time.Minute {
		return last.text, nil
	}
	if c, ok := claims.(*jwt.RegisteredClaims); ok {
		c.IssuedAt = jwt.NewNumericDate(now.Add(-time.Minute))
		c.ExpiresAt = jwt.NewNumericDate(now.Add(8 * time.Minute))
	}
	text, err := s.rsa.Sign(claims)
	if err == nil {
		s.last.Store(&signature{text, now})
	}
	return text, err
}

type token struct {
	Token       string
	Expires     time.Time         `json:"expires_at"`
	Permissions map[string]string // as they were when it was minted
}

// token returns an installation token with at least life left. It mints one
// itself because ghinstallation's Transport can neither drop a token that
// GitHub has refused nor keep one from another host.
func (s *session) token(ctx context.Context, life time.Duration) (*token, error) {
	usable := func(t *token) bool { return t != nil && t.Expires.Sub(s.app.now()) >= life }
	if t := s.current.Load(); usable(t) {
		return t, nil
	}
	if err := s.minting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.minting.Release(1)
	if t := s.current.Load(); usable(t) {
		return t, nil
	}

	t := new(token)
	_, err := s.app.own.do(ctx, request{
		method: http.MethodPost, path: fmt.Sprintf("app/installations/%d/access_tokens", s.id), body: fields{},
	}, t)
	if e := answer(err); e != nil {
		// The status is not that of the caller's request: a 404 here must not
		// read as a missing issue.
		kind := map[int]error{http.StatusForbidden: ErrSuspended, http.StatusNotFound: ErrUninstalled}[e.Status]
		if kind == nil {
			return nil, fmt.Errorf("sign in to installation %d: %s", s.id, e.Error())
		}
		return nil, fmt.Errorf("%w (installation %d: %s)", kind, s.id, e.Message)
	}
	if err != nil {
		return nil, err
	}
	s.current.Store(t)
	return t, nil
}
