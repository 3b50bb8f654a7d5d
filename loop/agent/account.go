package agent

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"

	"fsd/loop/sandbox"
)

// An account is how an engine's calls are paid for.
type account int

const (
	nobody  account = iota
	byProxy         // a key, or an API that needs none
	byToken         // the program's long-lived token
	byLogin
	byItself // whatever the owner's command and variables arrange
)

func (e *engine) account() account {
	switch {
	case e.Key != "" || e.BaseURL != "":
		return byProxy
	case e.KeyEnv != "":
		return nobody
	case e.login != nil && cmp.Or(e.Env[e.login.tokenVar], os.Getenv(e.login.tokenVar)) != "":
		return byToken
	case e.login.lent() != "":
		return byLogin
	case e.Kind == "command" || e.Kind == "acp" || e.wrapped && len(e.Hosts) > 0:
		return byItself
	}
	return nobody
}

// placeholder is what a program is given for a key. The proxy replaces it.
const placeholder = "fsd-proxy-holds-the-key"

// signIn gives the turn's program its way to the model, until signOut.
func (t *turn) signIn(ctx context.Context) (signOut func(), err error) {
	e := t.engine
	switch t.account {
	case byProxy:
		if e.Kind == "api" {
			break
		}
		t.setenv("FSD_MODEL_URL", t.box.URL(modelRoute))
		if e.urlVar != "" {
			t.setenv(e.urlVar, t.box.URL(modelRoute))
		}
		t.setenv(cmp.Or(e.keyVar, e.KeyEnv, "FSD_MODEL_KEY"), placeholder)
	case byToken:
		t.setenv(e.login.tokenVar, os.Getenv(e.login.tokenVar))
	case byLogin:
		return e.login.lend(ctx, t)
	}
	return func() {}, nil
}

func (e *engine) loginFailure(what string) *Failure {
	fix := fmt.Sprintf("set %s, or engines.%s.key", cmp.Or(e.KeyEnv, e.keyVar, "engines."+e.name+".key_env"), e.name)
	if e.login != nil && e.Key == "" && e.KeyEnv == "" && e.BaseURL == "" {
		fix = fmt.Sprintf("set %s, or %s", e.keyVar, e.login.renew)
		if e.account() == nobody {
			fix += fmt.Sprintf(" (a login in a keychain can't be used; see %s)", e.login.terms)
		}
	}
	return &Failure{Kind: Login, Message: fmt.Sprintf("%s %s: %s", e.name, what, fix)}
}

// Accounts says, in one sentence for each engine, which account pays.
func (t *Team) Accounts() []string {
	var lines []string
	for _, name := range t.order {
		lines = append(lines, t.engines[name].whoPays()+".")
	}
	return lines
}

func (e *engine) whoPays() string {
	switch e.account() {
	case byProxy:
		host := cmp.Or(e.BaseURL, e.baseURL)
		if u, err := url.Parse(host); err == nil {
			host = u.Host
		}
		if e.Key == "" {
			return fmt.Sprintf("%s uses %s, with no key", e.name, host)
		}
		return fmt.Sprintf("%s is paid for by your API key for %s, which agents never see", e.name, host)
	case byToken:
		return fmt.Sprintf("%s is paid for by the subscription of %s, which agents can read (see %s)", e.name, e.login.tokenVar, e.login.terms)
	case byLogin:
		better := "set " + e.keyVar
		if e.login.tokenVar != "" {
			better += ", or " + e.login.renew
		}
		return fmt.Sprintf("%s is paid for by your login, which agents can read and fsd never renews: for unattended work, %s (see %s)", e.name, better, e.login.terms)
	case byItself:
		return e.name + " runs your command, with whatever account its variables give it"
	}
	return e.loginFailure("has no key and no login").Message
}

// Check returns a [Failure] if p's engine has neither a key nor a login.
func (p Player) Check() error { return p.Prepare(new(sandbox.Spec)) }
