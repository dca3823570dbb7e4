//go:build linux

package browser

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// A Page is a tab, with cookies of its own.
type Page struct {
	t       testing.TB
	browser *Browser
	session string
}

// Open opens a tab of a laptop's size.
func (b *Browser) Open(t testing.TB, url string) *Page {
	t.Helper()
	context := call[struct{ BrowserContextID string }](t, b, "", "Target.createBrowserContext", "{}").BrowserContextID
	t.Cleanup(func() {
		call[struct{}](t, b, "", "Target.disposeBrowserContext", fmt.Sprintf(`{"browserContextId": %q}`, context))
	})
	target := call[struct{ TargetID string }](t, b, "", "Target.createTarget",
		fmt.Sprintf(`{"url": "about:blank", "browserContextId": %q}`, context)).TargetID
	session := call[struct{ SessionID string }](t, b, "", "Target.attachToTarget", fmt.Sprintf(`{"targetId": %q, "flatten": true}`, target))
	p := &Page{t, b, session.SessionID}
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		p.do(domain+".enable", "{}")
	}
	p.do("Emulation.setFocusEmulationEnabled", `{"enabled": true}`) // a tab that counts as hidden asks for nothing
	p.Resize(1440, 900)
	p.Go(url)
	return p
}

func (p *Page) do(method, params string) {
	p.t.Helper()
	call[struct{}](p.t, p.browser, p.session, method, params)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}

// Go loads a URL.
func (p *Page) Go(url string) {
	p.t.Helper()
	p.do("Page.navigate", `{"url": `+quote(url)+`}`)
}

// Resize gives the window another size.
func (p *Page) Resize(width, height int) {
	p.t.Helper()
	p.do("Emulation.setDeviceMetricsOverride",
		fmt.Sprintf(`{"width": %d, "height": %d, "deviceScaleFactor": 1, "mobile": false}`, width, height))
}

// Prefer sets the system's colour scheme: light or dark.
func (p *Page) Prefer(scheme string) {
	p.t.Helper()
	p.do("Emulation.setEmulatedMedia", `{"features": [{"name": "prefers-color-scheme", "value": `+quote(scheme)+`}]}`)
}

// Eval returns the value of an expression as text, or the error that it throws.
func (p *Page) Eval(expression string) string {
	p.t.Helper()
	script := "(() => { try { return String(" + expression + ") } catch (error) { return String(error) } })()"
	return call[struct{ Result struct{ Value string } }](p.t, p.browser, p.session, "Runtime.evaluate",
		`{"expression": `+quote(script)+`}`).Result.Value
}

// Text returns what is shown of the elements that a selector picks, with single spaces, and " | " between two.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	return p.Eval("[...document.querySelectorAll(" + quote(selector) + `)].map(e => e.innerText.replace(/\s+/g, " ").trim()).join(" | ")`)
}

// Await waits until the Text of a selector is want.
func (p *Page) Await(selector, want string) {
	p.t.Helper()
	p.await(selector, want, func(got string) bool { return got == want })
}

// AwaitPart waits until the Text of a selector has part.
func (p *Page) AwaitPart(selector, part string) {
	p.t.Helper()
	p.await(selector, part, func(got string) bool { return strings.Contains(got, part) })
}

func (p *Page) await(selector, want string, fits func(string) bool) {
	p.t.Helper()
	for deadline := time.Now().Add(hangTimeout); !fits(p.Text(selector)); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s shows %q, want %q; the page is %s:\n%s\nerrors: %q\nfailed requests: %q",
				selector, p.Text(selector), want, p.Eval("document.visibilityState"), p.Text("body"), p.Errors(), p.failedRequests())
		}
	}
}

var keyCodes = map[string]int{"Tab": 9, "Enter": 13, "Escape": 27}

// Press presses keys, each a character or Tab, Enter or Escape.
func (p *Page) Press(keys ...string) {
	p.t.Helper()
	for _, key := range keys {
		text := key
		if keyCodes[key] != 0 {
			text = ""
		}
		for _, event := range []string{"keyDown", "keyUp"} {
			p.do("Input.dispatchKeyEvent",
				fmt.Sprintf(`{"type": %q, "key": %s, "text": %s, "windowsVirtualKeyCode": %d}`, event, quote(key), quote(text), keyCodes[key]))
		}
	}
}

// Screenshot returns the window as a PNG.
func (p *Page) Screenshot() []byte {
	p.t.Helper()
	return call[struct{ Data []byte }](p.t, p.browser, p.session, "Page.captureScreenshot", "{}").Data
}

func (p *Page) events() []message {
	p.browser.mu.Lock()
	defer p.browser.mu.Unlock()
	return slices.Clone(p.browser.events[p.session])
}

// Errors returns what scripts have thrown, and what the browser has refused the page.
func (p *Page) Errors() (found []string) {
	for _, event := range p.events() {
		var params struct {
			Entry struct{ Source, Level string }
		}
		must(p.t, json.Unmarshal(event.Params, &params))
		if event.Method == "Runtime.exceptionThrown" || params.Entry.Level == "error" && params.Entry.Source != "network" {
			found = append(found, string(event.Params))
		}
	}
	return found
}

func (p *Page) failedRequests() (found []string) {
	for _, event := range p.events() {
		var params struct {
			Entry struct{ Source, Text, URL string }
		}
		must(p.t, json.Unmarshal(event.Params, &params))
		if params.Entry.Source == "network" {
			found = append(found, params.Entry.URL+": "+params.Entry.Text)
		}
	}
	return found
}

// Requests returns the URLs that the page has asked for.
func (p *Page) Requests() (urls []string) {
	for _, event := range p.events() {
		if event.Method == "Network.requestWillBeSent" {
			var params struct{ Request struct{ URL string } }
			must(p.t, json.Unmarshal(event.Params, &params))
			urls = append(urls, params.Request.URL)
		}
	}
	return urls
}
