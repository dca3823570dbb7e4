package slurmlist

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/spool"
)

// A Silence is how squeue has failed.
type Silence struct {
	Code   int
	Stderr string
}

// Parse reads the output of the backend's list.sh, as owner sees it, or the login with "". The submissions are in their order.
func Parse(text, owner string) (all []job.Submission, _ *Silence) {
	l := parseList(text)
	for _, s := range l.submissions {
		all = append(all, l.describe(s, cmp.Or(owner, l.login)))
	}
	blamePredecessors(l.submissions, all)
	slices.SortStableFunc(all, func(a, b job.Submission) int { return a.Number - b.Number })
	return all, l.silence
}

// heldByUser is the reason that Slurm gives for a paused task.
const heldByUser = "JobHeldUser"

// A listing is the output of list.sh.
type listing struct {
	login       string
	projects    string // the folder
	now         int
	silence     *Silence
	submissions []*storedSubmission
}

// A storedSubmission is what the host has on one submission.
type storedSubmission struct {
	path   string
	record Record
	id     string // Slurm's, if sbatch had given it before the queue was read
	begun  int
	void   bool
	tasks  []TaskName
	facts  map[int]*taskFacts
}

func (s *storedSubmission) factsOf(index string) *taskFacts {
	n := job.Number(index) // a job that is no array has "N/A"
	if s.facts[n] == nil {
		s.facts[n] = new(taskFacts)
	}
	return s.facts[n]
}

var submissionPath = regexp.MustCompile(`[a-z0-9_-]+/[a-z0-9_-]+/slurm/[a-z0-9_-]+/\d{1,9}$`)

func parseList(text string) (l listing) {
	ids := map[string]string{}
	queues := map[string][]queueLine{}
	var current *storedSubmission
	for line := range strings.SplitSeq(text, "\n") {
		key, value, _ := strings.Cut(line, " ")
		switch key {
		case "login":
			l.login = value
		case "projects":
			l.projects = value
		case "now":
			l.now = job.Number(value)
		case "silent":
			code, stderr, _ := strings.Cut(value, " ")
			l.silence = &Silence{Code: job.Number(code), Stderr: stderr}
		case "id":
			dir, id, _ := strings.Cut(value, " ")
			ids[dir] = id
		case "queue":
			f := strings.SplitN(value, "|", 6)
			if len(f) == 6 {
				dir := submissionPath.FindString(f[5])
				queues[dir] = append(queues[dir], queueLine{array: f[0], index: f[1], state: f[2], nodes: f[3], reason: f[4]})
			}
		case "submission":
			current = nil
			if value != "" && submissionPath.FindString(value) == value {
				current = newStoredSubmission(value, ids[value], queues[value])
				l.submissions = append(l.submissions, current)
			}
		default:
			if current != nil {
				current.read(line)
			}
		}
	}
	return l
}

func newStoredSubmission(dir, id string, queue []queueLine) *storedSubmission {
	s := &storedSubmission{path: dir, id: id, facts: map[int]*taskFacts{}}
	for _, line := range queue {
		if s.owns(line) {
			s.factsOf(line.index).queue = line
		}
	}
	return s
}

// owns tells the submission's jobs from those of one that has the same path below another remote_dir.
func (s *storedSubmission) owns(line queueLine) bool {
	_, err := strconv.Atoi(line.index)
	return (s.id == "" || line.array == s.id) && (err == nil || line.index == "N/A")
}

// read takes in a line FILE:TEXT.
func (s *storedSubmission) read(line string) {
	file, text, _ := strings.Cut(line, ":")
	switch file {
	case "void":
		s.void = true
	case "record":
		_ = json.Unmarshal([]byte(text), &s.record) // what is unread stays empty
	case "begun":
		s.begun = job.Number(text)
	case "names":
		var t TaskName
		if json.Unmarshal([]byte(text), &t) != nil || !job.IsGeneratedID(t.Job) { // the id becomes part of a local path
			t = TaskName{}
		}
		s.tasks = append(s.tasks, t)
	case "seen":
		f := strings.Split(text, "|")
		if len(f) == 3 && s.owns(queueLine{array: f[0], index: f[1]}) {
			s.factsOf(f[1]).seen = f[2]
		}
	default:
		if name, ok := strings.CutPrefix(file, "marks/"); ok {
			index, mark, _ := strings.Cut(name, ".")
			s.factsOf(index).readMark(mark, text)
		}
	}
}

// sbatchTime is well past the time after which a host kills its sbatch.
const sbatchTime = 5 * time.Minute

// describe returns the submission as the person called me sees it.
func (l listing) describe(s *storedSubmission, me string) job.Submission {
	isSending := s.id == "" && time.Duration(l.now-s.begun)*time.Second < sbatchTime
	wasAccepted := s.id != ""
	for _, f := range s.facts {
		s.id = cmp.Or(s.id, f.queue.array)
		wasAccepted = wasAccepted || f.queue.state != "" || f.seen != "" || len(f.attempts) > 0
	}
	submission := job.Submission{
		Number: job.Number(path.Base(s.path)), Round: s.record.Round, Code: s.record.Code, Results: s.record.Results,
		Abandoned: !s.void && !wasAccepted && !isSending && l.silence == nil,
	}
	if s.void || submission.Abandoned {
		return submission
	}
	for i, t := range s.tasks {
		if t.Job == "" {
			continue
		}
		j := s.job(i, me)
		for _, folder := range s.record.Own {
			j.Folders = append(j.Folders, path.Join(l.projects, folder))
		}
		f := s.factsOf(strconv.Itoa(i))
		f.describe(&j, isSending, l.silence != nil)
		submission.Tasks = append(submission.Tasks, job.SubmittedTask{
			Job: j, Key: t.Key, Attempts: len(f.attempts), Removed: f.cleaned, InQueue: f.queue.isLive(),
			IsPaused: j.State == job.Pending && f.queue.reason == heldByUser,
		})
	}
	return submission
}

// job returns what is known of a task from its submission alone.
func (s *storedSubmission) job(index int, me string) job.Job {
	t, r := s.tasks[index], s.record
	j := job.Job{
		ID: t.Job, Name: t.Name, Kind: Kind, Handle: path.Join(s.path, strconv.Itoa(index)),
		User: r.Owner, Mine: r.Owner == me, Managed: true, Project: r.Project, Service: r.Service, Script: r.Script,
		Created: r.Created, Folders: slices.Clone(r.Folders), Scheduled: &job.Scheduled{Scheduler: Title, ID: s.id},
	}
	if s.id != "" && r.IsArray {
		j.Scheduled.ID += "_" + strconv.Itoa(index)
	}
	if r.Results != "" {
		results := path.Join(r.Results, t.Folder+"."+t.Job)
		checkpoint := spool.CheckpointDir(r.Results, &job.Task{Folder: job.Text(t.Folder), Key: t.Key})
		j.Folders = append(j.Folders, results, results+".work", checkpoint)
	}
	return j
}

// blamePredecessors gives the cause to the jobs that Slurm has cancelled for their dependency, which it does not tell.
// described are stored, in the same order.
func blamePredecessors(stored []*storedSubmission, described []job.Submission) {
	byID := map[string]*job.SubmittedTask{}
	for i, submission := range described {
		if !stored[i].record.IsArray && len(submission.Tasks) == 1 {
			byID[submission.Tasks[0].ID] = &submission.Tasks[0]
		}
	}
	for i, s := range stored {
		first := byID[s.record.After]
		if first == nil || len(described[i].Tasks) != 1 {
			continue
		}
		task := &described[i].Tasks[0]
		if task.State != job.Stopped || task.Attempts > 0 || s.factsOf("0").stopped {
			continue
		}
		switch first.State {
		case job.Failed:
			task.Note = fmt.Sprintf("cancelled, since %s failed", first.Name)
		case job.Stopped:
			task.Note = fmt.Sprintf("cancelled, since %s was stopped", first.Name)
		}
	}
}
