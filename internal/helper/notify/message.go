//go:build linux

package notify

import (
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/job"
)

// A Message is the JSON that is sent. docs/long-jobs.md describes it.
type Message struct {
	Text     string    `json:"text"`
	Name     string    `json:"name"`
	Host     string    `json:"host"`
	State    job.State `json:"state"`
	ExitCode *int      `json:"exit_code"`
	Project  string    `json:"project"`

	// These are a job's.
	ID      string `json:"id,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	Note    string `json:"note,omitempty"`

	// Tasks is a batch's.
	Tasks *Tasks `json:"tasks,omitempty"`
}

// Tasks count those of a batch.
type Tasks struct {
	job.Tally
	// Unknown are those whose end the host has not seen.
	Unknown int `json:"unknown"`
}

var slackEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "\n", " ")

// literal keeps a name from being read as a link, a mention or emphasis.
func literal(name string) string { return "`" + slackEscapes.Replace(name) + "`" }

var verbs = map[job.State]string{job.Done: "has succeeded", job.Failed: "has failed", job.Stopped: "was stopped"}

// JobEnded returns the news of a job that is over for good.
func JobEnded(j job.Job, host string) Message {
	m := Message{Name: j.Name, Host: host, State: j.State, ExitCode: j.ExitCode, Project: j.Project, ID: j.ID, Note: j.Note}
	m.Attempt = max(j.Attempt, 1)
	m.Text = fmt.Sprintf("%s on %s %s", literal(j.Name), literal(host), verbs[j.State])
	if j.Node != nil {
		m.Text = fmt.Sprintf("Rank %d of %s", j.Node.Rank, m.Text)
	}
	if j.State == job.Failed && j.ExitCode != nil {
		m.Text += fmt.Sprintf(", with exit code %d", *j.ExitCode)
	}
	if j.Attempt > 1 {
		m.Text += fmt.Sprintf(", in attempt %d", j.Attempt)
	}
	if j.Note != "" {
		m.Text += ": " + slackEscapes.Replace(j.Note) // it may name another job
	}
	return m
}

// JobWarned returns the news that a job which runs is about to be stopped.
func JobWarned(j job.Job, host, warning string) Message {
	m := Message{Name: j.Name, Host: host, State: job.Running, Project: j.Project, ID: j.ID, Note: warning}
	m.Text = fmt.Sprintf("%s on %s: %s", literal(j.Name), literal(host), warning)
	return m
}

// BatchEnded returns the news of a batch. seen counts those of its open tasks whose end the host has seen.
func BatchEnded(news job.BatchNews, seen job.Tally) Message {
	tasks := Tasks{Tally: news.Ended.Plus(seen), Unknown: max(len(news.Open)-seen.Total(), 0)}
	m := Message{Name: news.Name, Host: news.To.Host, Project: news.Project, Tasks: &tasks}
	counts := fmt.Sprintf("%d done, %d failed, %d stopped", tasks.Done, tasks.Failed, tasks.Stopped)
	m.Text = fmt.Sprintf("The batch %s has ended: %s", literal(m.Name), counts)
	switch {
	case tasks.Unknown > 0:
		m.State = job.Unknown
		m.Text = fmt.Sprintf("The batch %s has nothing left to run on %s: %s, and %d whose end that host cannot see",
			literal(m.Name), literal(m.Host), counts, tasks.Unknown)
	case tasks.Failed > 0:
		m.State, m.ExitCode = job.Failed, new(1)
	case tasks.Stopped > 0:
		m.State, m.ExitCode = job.Stopped, new(1)
	default:
		m.State, m.ExitCode = job.Done, new(0)
	}
	return m
}
