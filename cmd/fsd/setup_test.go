package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"fsd/bot/bottest"
	"fsd/loop/tooltest"
)

// browse opens a link in a new Chromium, which shows GitHub's page for a new App.
func (o *owner) browse(link string) context.Context {
	o.Helper()
	allocator, release := chromedp.NewExecAllocator(patiently(o.T), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(tooltest.Program(o, "chromium")), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	o.Cleanup(release)
	browser, _ := chromedp.NewContext(allocator)
	o.must(chromedp.Do(browser, chromedp.Navigate(link)))
	o.reaches(browser, "#create")
	return browser
}

// reaches waits for a page that has an element. Asking fails while one page gives way to the next.
func (o *owner) reaches(browser context.Context, selector string) {
	o.Helper()
	script := fmt.Sprintf(`document.readyState === "complete" && !!document.querySelector(%q)`, selector)
	for tick := time.Tick(50 * time.Millisecond); browser.Err() == nil; <-tick {
		if there, _ := chromedp.Run(browser, chromedp.Evaluate[bool](script)); there {
			return
		}
	}
	o.Fatalf("no page has %s", selector)
}

// presses presses a button, which leads to a page with the element next.
func (o *owner) presses(browser context.Context, button, next string) {
	o.Helper()
	_, err := chromedp.Run(browser, chromedp.Evaluate[bool](fmt.Sprintf(`document.querySelector(%q).click(), true`, button)))
	o.must(err)
	o.reaches(browser, next)
}

func TestSetupInABrowserAndThenALabelIsEnough(t *testing.T) {
	o := newOwner(t)
	o.write("config.yml", "github: {sweep: 1s}\n")
	agent := filepath.Join(t.TempDir(), "agent.sh")
	o.must(os.WriteFile(agent, []byte(bottest.Agent), 0o600))
	v := startVisit(t, o.home, o.env, "serve")
	v.at("Register one now?", "\r")
	v.at("Which organisation", "acme inc\r")
	v.at("is not an organisation's login", "")
	v.at("Which organisation", "@acme\r")
	v.at("At which URL", "\r")
	v.at("Open this link", "")
	v.at("http://", "")
	v.at("\n", "")
	link := regexp.MustCompile(`http://[\d.:]+/\w+`).FindString(v.screen)
	o.answers(http.StatusBadRequest, http.MethodGet, link[:strings.LastIndex(link, "/")]+"/registered?code=1&state=another", nil)

	browser := o.browse(link)
	o.presses(browser, "#create", "#install")
	o.presses(browser, "#install", "#installed")
	v.at("installed on acme/site", "")
	v.at("To add a webhook later", "")
	v.at("Make a label called `fsd`", "")
	v.at("None is installed", "")
	v.at("[1]:", "4\r")
	v.at("The command:", "sh "+agent+"\r")
	v.at("The console is at http", "")
	o.alice.OpenIssue("Greet", "Say hello.", "fsd")
	o.awaitPull()
	o.must(v.cmd.Process.Signal(syscall.SIGTERM))
	v.exits(0)

	app := o.hub.Apps()[0]
	if c := app.Config(); c.Owner != "acme" || c.WebhookURL != "" {
		t.Errorf("registered %+v", c)
	}
	for _, name := range []string{"config.yml", fmt.Sprintf("app-%d-%s.pem", app.ID, app.Slug)} {
		if info, err := os.Stat(filepath.Join(o.home, name)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}

	o.start("setup", "--url", o.hub.URL+"/nowhere/").exits(0, "Webhooks now go to")
	if got := app.Config().WebhookURL; got != o.hub.URL+"/nowhere/webhook" || len(o.hub.Apps()) != 1 {
		t.Errorf("webhooks go to %q, and there are %d Apps", got, len(o.hub.Apps()))
	}
}

func TestSetupOverSSH(t *testing.T) {
	o := newOwner(t)
	o.setenv("SSH_CONNECTION=192.0.2.1 50000 192.0.2.2 22")
	p := o.start("setup", "--url", o.hub.URL)
	browser := o.browse(p.says(`^data:\S+`))
	// The browser would be sent to a port that is not this test's, so the form goes by hand.
	form, err := chromedp.Run(browser, chromedp.Evaluate[string](`new URLSearchParams(new FormData(document.forms[0])).toString()`))
	o.must(err)
	back := o.answers(http.StatusFound, http.MethodPost, o.hub.URL+"/settings/apps", strings.NewReader(form), "Content-Type", "application/x-www-form-urlencoded")
	fmt.Fprintln(p.input, o.hub.URL)
	p.says("That is not it")
	fmt.Fprintf(p.input, " %s \r\n", back)
	p.says("Now install it")
	p.signal()
	p.exits(exitInterrupted)

	p = o.start("setup")
	p.says("Now install it")
	o.app = o.hub.Apps()[0]
	o.app.Install("acme")
	p.exits(0, "Make a label called `fsd` at "+o.repo.URL())
	if c := o.app.Config(); c.WebhookURL != o.hub.URL+"/webhook" || len(o.hub.Apps()) != 1 {
		t.Errorf("registered %+v, among %d Apps", c, len(o.hub.Apps()))
	}
	p, url := o.serve(scriptedAgent)
	o.probeWebhook(url)
	p.stop()
}
