//go:build linux

package queue

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/helper/detach"
	"github.com/fleet/fleet/internal/helper/notify"
	"github.com/fleet/fleet/internal/helper/peer"
	"github.com/fleet/fleet/internal/helper/queue/store"
	"github.com/fleet/fleet/internal/hostdir"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/spool"
)

// A host whose part of a batch has ended asks the other spools that it can reach. If one has tasks, that one will
// ask later. Else the host that first marks the first of those spools sends the news.

const (
	askTimeout = time.Minute
	// transitTime is how long a task may be on its way between two hosts, and so in neither's count.
	transitTime = 5 * time.Second
	// mostRefusals bounds the hosts that are tried in vain, since refused logins add up to a ban.
	mostRefusals = 3
)

// A question is the stdin of CommandAnswer. With Told it marks the news as told, and else it counts the Open tasks.
type question struct {
	Open    map[string]int `json:"open,omitempty"`
	Told    string         `json:"told,omitempty"`
	Unknown int            `json:"unknown,omitempty"`
}

type answer struct {
	HasTasks bool      `json:"has_tasks,omitempty"`
	Tally    job.Tally `json:"tally"`
	IsFirst  bool      `json:"is_first,omitempty"`
}

// An asker puts a question to one spool.
type asker func(question) (answer, error)

func askerOf(s *store.Spool) asker {
	return func(q question) (answer, error) {
		if q.Told != "" {
			return answer{IsFirst: s.MarkTold(q.Told, q.Unknown)}, nil
		}
		if s.HasTasks() {
			return answer{HasTasks: true}, nil
		}
		tally, err := s.Tally(q.Open)
		return answer{Tally: tally}, err
	}
}

// Answer is CommandAnswer.
func Answer(dirs hostdir.Dirs, args []string) error {
	var q question
	if err := json.NewDecoder(os.Stdin).Decode(&q); err != nil {
		return err
	}
	s, err := openSpool(dirs, args)
	if err != nil {
		return err
	}
	a, err := askerOf(s)(q)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(a)
}

// startNews has the batch's end told, if this may be it. A client that is there knows more, and its session calls this when it ends.
func startNews(s *store.Spool) {
	if s.OwesNews() && !s.HasWorker() && !s.HasClient() && !s.HasWork() {
		_ = detach.Run(s.Dirs, detach.Command{Args: []string{CommandNews, s.Dir}}) // nobody is there to be told
	}
}

// SendNews is CommandNews. It holds no lock, so nothing waits for it.
func SendNews(dirs hostdir.Dirs, args []string) error {
	detach.CloseOutput()
	s, err := openSpool(dirs, args)
	if err != nil {
		return err
	}
	news, err := s.News()
	if err != nil {
		return err
	}
	own, err := s.Tally(news.Open)
	if err != nil || own.Total() == 0 && len(news.Open) > 0 {
		return err // a host that has had tasks tells
	}
	if seen, isDue := findEnd(news.BatchNews, reachSpools(s, news.Spools), transitTime); isDue {
		notify.Send(news.To, notify.BatchEnded(news.BatchNews, seen), notify.AppendTo(s.TroubleFile()))
	}
	return nil
}

// findEnd counts the tasks that have ended in the spools, and reports whether it falls to the caller to tell of that.
func findEnd(news job.BatchNews, spools []asker, transitTime time.Duration) (seen job.Tally, isDue bool) {
	seen, hasTasks := count(news, spools)
	if !hasTasks && seen.Total() < len(news.Open) {
		time.Sleep(transitTime)
		seen, hasTasks = count(news, spools)
	}
	if hasTasks {
		return seen, false
	}
	told := question{Told: news.ID, Unknown: max(len(news.Open)-seen.Total(), 0)}
	for _, ask := range spools {
		a, err := ask(told)
		if err == nil && !isDue && !a.IsFirst {
			return seen, false
		}
		isDue = isDue || a.IsFirst
	}
	return seen, isDue
}

func count(news job.BatchNews, spools []asker) (seen job.Tally, hasTasks bool) {
	for _, ask := range spools {
		a, _ := ask(question{Open: news.Open}) // the tasks of one that does not answer stay unknown
		if a.HasTasks {
			return seen, true
		}
		seen = seen.Plus(a.Tally)
	}
	return seen, false
}

// reachSpools returns those that this host can ask, in their order.
func reachSpools(own *store.Spool, spools []spool.NewsSpool) (reached []asker) {
	if len(spools) == 0 {
		return []asker{askerOf(own)}
	}
	refusals := 0
	for _, other := range spools {
		if other.ID == own.ID {
			reached = append(reached, askerOf(own))
			continue
		}
		dir := string(other.Place.Dir)
		if _, err := os.Stat(dir); err == nil {
			if s, err := store.Open(own.Dirs, path.Dir(dir)); err == nil {
				reached = append(reached, askerOf(s))
			}
			continue
		}
		if refusals == mostRefusals {
			continue
		}
		login, err := peer.Find(context.Background(), other.Place)
		if err != nil {
			refusals++
			continue
		}
		reached = append(reached, func(q question) (answer, error) { return askPeer(login, dir, q) })
	}
	return reached
}

func askPeer(login *job.Peer, newsDir string, q question) (a answer, err error) {
	text, err := json.Marshal(q)
	if err != nil {
		return a, err
	}
	script := sh.Script{
		Vars: []sh.Var{{Name: "dir", Value: newsDir}, {Name: "question", Value: string(text)}},
		Text: `cd "$dir" && echo && printf %s "$question" | sh ../program answer`,
	}
	output, err := peer.Run(context.Background(), login, script.Source(), askTimeout)
	output = strings.TrimSpace(output)
	lastLine := output[strings.LastIndex(output, "\n")+1:] // a login's rc files may print too
	parseErr := json.Unmarshal([]byte(lastLine), &a)
	return a, errors.Join(err, parseErr)
}
