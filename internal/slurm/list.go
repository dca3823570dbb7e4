package slurm

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

//go:embed list.sh
var listScript string

// A listedTask is a line of a submission's names.
type listedTask struct {
	Job    string `json:"job"`
	Name   string `json:"name"`
	Key    string `json:"task,omitempty"`
	Folder string `json:"folder,omitempty"`
}

// A Standing is a submission, as far as it has come.
type Standing struct {
	Record
	Path   string
	Number int
	// Abandoned tells that its sbatch is long over, and that Slurm never had it.
	Abandoned bool
	Tasks     []TaskStanding // none if it was refused or abandoned
}

// A TaskStanding is a task of a submission.
type TaskStanding struct {
	job.Job
	Key      string
	Attempts int
	Cleaned  bool
	InQueue  bool // it waits for or still has its cards
}

// A submitted is what the host has on one submission.
type submitted struct {
	path   string
	record Record
	id     string // Slurm's, if sbatch had given it before the queue was read
	begun  int
	void   bool
	tasks  []listedTask
	facts  map[int]*facts
}

func (s *submitted) of(index string) *facts {
	n := job.Number(index) // a job that is no array has "N/A"
	if s.facts[n] == nil {
		s.facts[n] = new(facts)
	}
	return s.facts[n]
}

// A listing is the output of list.sh.
type listing struct {
	login       string
	now         int
	silence     error // of squeue
	submissions []*submitted
}

// List returns the submissions of a group in their order, or with "" all that are not cleaned.
// It leaves out those whose paths are in settled. If squeue fails, there is an error beside them.
func List(ctx context.Context, host hostconn.Host, group string, settled []string) ([]Standing, error) {
	out, err := host.Run(ctx, script(host, sh.Script{Name: "squeue", Text: listScript, Vars: []sh.Var{{Name: "group", Value: group}}, Args: settled}))
	if err != nil {
		return nil, err
	}
	l := parseList(string(out))
	var all []Standing
	for _, s := range l.submissions {
		all = append(all, l.judge(s, cmp.Or(host.Owner, l.login)))
	}
	slices.SortStableFunc(all, func(a, b Standing) int { return a.Number - b.Number })
	return all, l.silence
}

var keptPath = regexp.MustCompile(`[a-z0-9_-]+/[a-z0-9_-]+/slurm/[a-z0-9_-]+/\d{1,9}$`)

func parseList(text string) (l listing) {
	ids, queues := map[string]string{}, map[string][]queued{}
	var current *submitted
	for line := range strings.SplitSeq(text, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "login":
			l.login = value
		case "now":
			l.now = job.Number(value)
		case "silent":
			code, said, _ := strings.Cut(value, " ")
			l.silence = explainSilence(&remote.ExitError{Script: "squeue", Code: job.Number(code), Stderr: said})
		case "id":
			kept, id, _ := strings.Cut(value, " ")
			ids[kept] = id
		case "queue":
			if f := strings.SplitN(value, "|", 6); len(f) == 6 {
				kept := keptPath.FindString(f[5])
				queues[kept] = append(queues[kept], queued{array: f[0], index: f[1], state: f[2], nodes: f[3], reason: f[4]})
			}
		case "submission":
			if current = nil; keptPath.FindString(value) != value || value == "" {
				continue
			}
			current = &submitted{path: value, id: ids[value], facts: map[int]*facts{}}
			l.submissions = append(l.submissions, current)
			for _, q := range queues[value] {
				if current.owns(q) {
					current.of(q.index).queued = q
				}
			}
		default:
			if current != nil {
				current.read(line)
			}
		}
	}
	return l
}

// owns tells the submission's jobs from those of one that has the same path below another remote_dir.
func (s *submitted) owns(q queued) bool {
	_, err := strconv.Atoi(q.index)
	return (s.id == "" || q.array == s.id) && (err == nil || q.index == "N/A")
}

var jobID = regexp.MustCompile(`^[0-9a-f]{12}$`)

func (s *submitted) read(line string) {
	file, text, _ := strings.Cut(line, ":")
	switch file {
	case "void":
		s.void = true
	case "record":
		_ = json.Unmarshal([]byte(text), &s.record) // what is unread stays empty
	case "begun":
		s.begun = job.Number(text)
	case "names":
		var t listedTask
		if json.Unmarshal([]byte(text), &t) != nil || !jobID.MatchString(t.Job) { // the id becomes part of a local path
			t = listedTask{}
		}
		s.tasks = append(s.tasks, t)
	case "seen":
		if f := strings.Split(text, "|"); len(f) == 3 && s.owns(queued{array: f[0], index: f[1]}) {
			s.of(f[1]).seen = f[2]
		}
	default:
		if name, isMark := strings.CutPrefix(file, "marks/"); isMark {
			index, mark, _ := strings.Cut(name, ".")
			s.of(index).readMark(mark, strings.Fields(text))
		}
	}
}

// sbatchTime is well past the time after which a host kills its sbatch.
const sbatchTime = 5 * time.Minute

func (l listing) judge(s *submitted, me string) Standing {
	standing := Standing{Record: s.record, Path: s.path, Number: job.Number(path.Base(s.path))}
	isSending := s.id == "" && time.Duration(l.now-s.begun)*time.Second < sbatchTime
	wasTaken := s.id != ""
	for _, f := range s.facts {
		s.id, wasTaken = cmp.Or(s.id, f.queued.array), wasTaken || f.queued.state != "" || f.seen != "" || len(f.runs) > 0
	}
	if standing.Abandoned = !s.void && !wasTaken && !isSending && l.silence == nil; s.void || standing.Abandoned {
		return standing
	}
	for i, t := range s.tasks {
		if t.Job == "" {
			continue
		}
		f, r := s.of(strconv.Itoa(i)), s.record
		j := job.Job{
			ID: t.Job, Name: t.Name, Kind: Kind, User: r.Owner, Mine: r.Owner == me, Managed: true, Project: r.Project, Service: r.Service, Script: r.Script,
			Created: r.Created, Handle: path.Join(s.path, strconv.Itoa(i)), Folders: slices.Clone(r.Folders), Slurm: &job.Slurm{ID: s.id},
		}
		if s.id != "" && r.IsArray {
			j.Slurm.ID += "_" + strconv.Itoa(i)
		}
		if r.Results != "" {
			j.Folders = append(j.Folders, path.Join(r.Results, t.Folder+"."+t.Job), path.Join(r.Results, t.Folder+"."+t.Job+".work"))
		}
		f.describe(&j, isSending, l.silence != nil)
		standing.Tasks = append(standing.Tasks, TaskStanding{j, t.Key, len(f.runs), f.cleaned, f.queued.isLive()})
	}
	return standing
}
