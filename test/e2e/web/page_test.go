//go:build linux

package web_test

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
	"github.com/fleet/fleet/test/lab/browser"
)

func headlines(host *lab.Host) string { return fmt.Sprintf("[data-host=%q] .card strong", host.Name) }

func figure(label string) string { return fmt.Sprintf("[data-figure=%q] strong", label) }

func TestThePageFollowsTheLab(t *testing.T) {
	t.Parallel()
	hosts := lab.Start(t, lab.HostSpec{Name: "ant", GPUs: 1}, lab.HostSpec{Name: "bee", GPUs: 3, Model: "NVIDIA L40S"})
	ant, bee := hosts[0], hosts[1]
	const html = `<img src=x onerror="document.title='taken'"><b>bold</b>`
	const person = `<i>eve</i>`
	planted{person: person, name: html, cards: []int{0}, memoryMiB: 2048, age: 3 * time.Hour, idle: 2 * time.Hour}.on(t, bee)
	bee.StartProcess(t, "carol", 1, "<u>python", 4096)
	bee.SetCard(t, 1, func(card *lab.Card) { card.Utilization = 97 })
	alice := newAlice(t)
	// The lab's network has only its own hosts.
	server, address := serve(alice, "ant,bee", "--listen", "0.0.0.0:0", "--interval", "0.5s")
	parsed, err := url.Parse(address)
	must(t, err)
	origin := "http://" + parsed.Host + "/"

	page := browser.Start(t).Open(t, origin)
	page.AwaitPart("body", "This needs a token")
	page.Go(address)
	page.Await(figure("Free"), "2")
	equal(t, "the address bar", page.Eval("location.href"), origin)
	page.Eval(`window.firstCard = document.querySelector(".card")`)

	t.Log("names stay text")
	page.Await("[data-host=bee] .card:first-child", "0 idle 2h "+person+" "+html+" use 0% mem 2.0/80G")
	page.AwaitPart("[data-host=bee] .busy.card", "carol <u>python")
	page.AwaitPart("[data-host=bee] .busy.card", "use 97% mem 4.0/80G")
	page.AwaitPart("#jobs", html+" running 3h")
	page.Await("#usage tbody th", person)
	page.Await("#usage figcaption strong", "3.0")
	equal(t, "elements made of names", page.Eval(`document.querySelectorAll("main :is(img, i, u, b b), option *").length`), "0")

	t.Log("a job appears, another waits, and they go")
	const secret = "hunter2"
	alice.OK("on", "ant", "run", "-d", "--name", "first", "-e", "KEY="+secret, "--", "echo "+secret+"; until [ -e /tmp/go ]; do sleep 0.1; done")
	page.Await(headlines(ant), "alice")
	page.AwaitPart("#jobs .running", "first running")
	alice.OK("on", "ant", "run", "--queue", "--name", "second", "--", "exit 7")
	page.Await("#queue b", "second")
	page.AwaitPart("#queue .note", "no free GPU")
	for _, path := range []string{"api/lab", "api/usage", "metrics"} {
		if text := read(t, origin+path+"?"+parsed.RawQuery); strings.Contains(text, secret) {
			t.Errorf("%s tells a variable, a command or a log: %s", path, text)
		}
	}
	ant.Run(t, "root", "touch /tmp/go")
	page.Await("#jobs .done b", "first")
	page.AwaitPart("#jobs .failed", "exit code 7")
	page.Await(headlines(ant), "free")
	page.Await("#queue", "Nothing waits.")

	t.Log("a host drops out, and comes back")
	ant.StopSSHD(t)
	page.Await(headlines(ant), "stale")
	page.AwaitPart("[data-host=ant] .problem", "stale, seen")
	page.Await(figure("Free")+","+figure("Hosts up"), "1 | 1/2")
	ant.StartSSHD(t)
	page.Await(headlines(ant), "free")
	equal(t, "the card was changed in place", page.Eval(`firstCard === document.querySelector(".card")`), "true")

	t.Log("filters, by keyboard")
	page.Press("/", "b", "e")
	page.Await(".host h3", "bee")
	page.Press("Escape")
	page.Await(".host h3", "ant | bee")
	page.Press("Tab", "N") // the model
	page.Await(".host h3", "ant")
	page.AwaitPart("#usage", "No job of fleet's has held a card")
	page.Press("Escape", "Tab", "Tab")
	equal(t, "the focus", page.Eval("document.activeElement.innerText"), "ant")
	page.Press("Tab", "Enter")
	page.Await(".host h3", "bee")
	page.Go(origin + "?person=carol") // the cookie has the token
	page.Await(".card strong", "carol")
	page.Await("#jobs", "No job runs.")
	page.Press("Escape")

	t.Log("the server is lost, and comes back")
	server.Signal(os.Interrupt).Wait().Exits(130)
	page.AwaitPart("#lost", "No answer from fleet web")
	page.Await(".card strong", "stale | stale | stale | stale")
	page.Await(figure("Free"), "?")
	server, again := serve(alice, "ant,bee", "--listen", "0.0.0.0:"+parsed.Port())
	equal(t, "the URL after a restart", again, address)
	page.Await(figure("Free"), "2")
	page.Await("#lost", "")
	server.Signal(syscall.SIGTERM).Wait()

	equal(t, "errors", page.Errors(), "[]")
	for _, asked := range page.Requests() {
		if !strings.HasPrefix(asked, origin) {
			t.Errorf("the page has asked for %s", asked)
		}
	}
	equal(t, "what the policy does with HTML", strings.Fields(page.Eval(`document.body.innerHTML = "<b>"`))[0], "TypeError:")
}
