package console

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"fsd/bot/bottest"
	"fsd/loop/tooltest"
)

var shots = flag.String("shots", "", "save a screenshot of each page in this `folder`")

// The tests share one Chromium.
var (
	startBrowser sync.Once
	browser      context.Context
	browserErr   error
	closeBrowser = func() {}
)

func sharedBrowser(tb testing.TB) context.Context {
	program := tooltest.Program(tb, "chromium")
	startBrowser.Do(func() {
		options := append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(program), chromedp.DisableGPU,
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it refuses to start as root otherwise
			chromedp.Flag("allow-pre-commit-input", true),  // or a page that is yet to be painted drops keys
			chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		)
		allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
		browser, _ = chromedp.NewContext(allocator)
		closeBrowser, browserErr = release, chromedp.Do(browser)
	})
	must(tb, browserErr)
	return browser
}

// A tab is a window on a site. Its test fails if the browser logs anything.
type tab struct {
	*site
	ctx context.Context
}

// tab opens the site's link. The browser may log only the given statuses, as it does for any that isn't 200.
func (s *site) tab(expected ...int) tab {
	s.Helper()
	ctx, closeTab := chromedp.NewContext(sharedBrowser(s), chromedp.WithNewWindow(true))
	must(s, chromedp.Do(ctx))
	listening, stop := context.WithCancel(ctx)
	messages := chromedp.Console(listening)
	var logging sync.WaitGroup
	logging.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if !slices.ContainsFunc(expected, func(status int) bool { return strings.Contains(m.Text, fmt.Sprint("status of ", status)) }) {
				s.Errorf("the browser logged: %s (%s)", m.Text, m.URL)
			}
		}
	})
	s.Cleanup(func() { stop(); logging.Wait(); closeTab() })
	t := tab{s, ctx}
	t.run(chromedp.EmulateViewport(1360, 850), chromedp.Navigate(s.URL()))
	return t
}

// patiently returns a context that ends when a page has had long enough, even for a real agent on a busy machine.
func (t tab) patiently() (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.ctx, bottest.Patience)
}

func (t tab) run(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := t.patiently()
	defer cancel()
	must(t, chromedp.Do(ctx, steps...))
}

func (t tab) open(path string) { t.Helper(); t.run(chromedp.Navigate(t.base + path)) }

func eval[T any](t tab, script string) T {
	t.Helper()
	ctx, cancel := t.patiently()
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	must(t, err)
	return value
}

// until waits for a condition, on this page or the next. It is asked again at
// each change to the page and now and then, but never once it has held.
func (t tab) until(condition string) {
	t.Helper()
	ctx, cancel := t.patiently()
	defer cancel()
	script := `new Promise((resolve) => {
		const watcher = new MutationObserver(check), timer = setInterval(check, 50);
		function check() {
			if (document.readyState !== "complete" || !(` + condition + `)) return;
			watcher.disconnect();
			clearInterval(timer);
			resolve(true);
		}
		watcher.observe(document, {subtree: true, childList: true, attributes: true, characterData: true});
		check();
	})`
	for ctx.Err() == nil {
		if _, err := chromedp.Run(ctx, chromedp.Evaluate[bool](script, chromedp.EvalAwaitPromise)); err == nil {
			return
		}
	}
	t.Fatalf("never true: %s\nthe page says:\n%s", condition, eval[string](t, "document.body.innerText"))
}

// shows waits until an element holds each of some texts.
func (t tab) shows(selector string, texts ...string) {
	t.Helper()
	t.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some((e) => %s.every((text) => e.textContent.includes(text)))`, selector, marshal(t, append([]string{}, texts...))))
}

func (t tab) lacks(selector string) {
	t.Helper()
	t.until(fmt.Sprintf("!document.querySelector(%q)", selector))
}

func (t tab) count(selector string) int {
	t.Helper()
	return eval[int](t, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

// click presses an element, once there is one that nothing covers and no form is on its way.
// It finds and presses at one stroke, as a live page could move the element in between.
func (t tab) click(selector string) {
	t.Helper()
	t.until(fmt.Sprintf(`((e) => {
		if (!e || [...document.forms].some((form) => sending.has(form))) return false;
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		if (!e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
		e.focus();
		e.click();
		return true;
	})(document.querySelector(%q))`, selector))
}

// write puts text in a box, as a paste does. A final "\r" presses Enter.
func (t tab) write(selector, text string) {
	t.Helper()
	text, enter := strings.CutSuffix(text, "\r")
	t.click(selector)
	eval[bool](t, fmt.Sprintf(`document.execCommand("insertText", false, %s)`, marshal(t, text)))
	if enter {
		t.run(chromedp.KeyEvent("\r"))
	}
}

// look checks that the page fits a phone and, with -shots, saves it in each theme and size.
func (t tab) look(name string) {
	t.Helper()
	t.shows("#link", "Live")
	t.shoot(name, "light")
	t.shoot(name, "dark")
	t.resize(390, 844)
	if width := eval[int](t, "document.documentElement.scrollWidth"); width > 390 {
		t.Errorf("%s is %d pixels wide on a phone", name, width)
	}
	t.shoot(name+"-phone", "light")
	t.resize(1360, 850)
}

// resize waits for the page too, which hears of a new size some time after the browser.
func (t tab) resize(width, height int64) {
	t.Helper()
	t.run(chromedp.EmulateViewport(width, height))
	t.until(fmt.Sprint("innerWidth === ", width))
}

func (t tab) shoot(name, theme string) {
	t.Helper()
	if *shots == "" {
		return
	}
	eval[bool](t, fmt.Sprintf(`document.documentElement.dataset.scheme = %q; new Promise((done) => setTimeout(done, 200, true))`, theme))
	shot, err := chromedp.Run(t.ctx, chromedp.CaptureScreenshot())
	must(t, err)
	must(t, os.WriteFile(filepath.Join(*shots, name+"-"+theme+".png"), shot, 0o644))
}
