package run

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/records"
)

func earlierJob(data job.Data, env ...string) records.Entry {
	return records.Entry{Record: new(job.RecordOf(job.Spec{
		ID: "abc", Project: "p", Runtime: job.RuntimeProcess, Command: job.Words{"true"}, Stage: &job.Stage{}, Data: data, Env: env,
	}))}
}

func projectWith(t *testing.T, files map[string]string) *config.Config {
	root := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return &config.Config{Root: root, Project: "p"}
}

func TestARerunHasTheDataOfItsJob(t *testing.T) {
	for _, then := range []job.Data{nil, {{Name: "data", Path: "/then"}}} {
		c := projectWith(t, map[string]string{config.FileName: ""})
		c.Data = map[string]string{"data": "/today"}
		options, _, err := Options{}.Repeating(c, earlierJob(then))
		if err != nil {
			t.Fatal(err)
		}
		request, err := newRequest(&hosts.Pool{Config: c}, options)
		if err != nil || !slices.Equal(request.Spec.Data, then) {
			t.Errorf("got %v and %v, want %v", request.Spec.Data, err, then)
		}
	}
}

func TestARerunNamesAllThatItTakesFromDotenv(t *testing.T) {
	c := projectWith(t, map[string]string{".env": "TOKEN=a\nADDED=b\nGIVEN=c\nPATH=d\n"})
	_, names, err := Options{Env: []string{"GIVEN=e"}}.Repeating(c, earlierJob(nil, "TOKEN=a"))
	if want := []string{"ADDED", "TOKEN"}; err != nil || !slices.Equal(names, want) {
		t.Errorf("got %v and %v, want %v", names, err, want)
	}
}

func TestARerunOfRanksDoesNotNeedTheEarlierMasterPort(t *testing.T) {
	port := &job.PortNeed{First: 28123, Exact: true}
	master := job.Spec{Node: &job.Node{Port: 28123}, Needs: job.Needs{Port: port}}
	if got := specToRepeat(master, "p").Needs.Port; got != nil {
		t.Errorf("every rank needs the port %d", got.First)
	}
	notebook := job.Spec{Needs: job.Needs{Port: port}}
	if specToRepeat(notebook, "p").Needs.Port != port {
		t.Error("a notebook has lost its port")
	}
}
