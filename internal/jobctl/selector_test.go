package jobctl

import (
	"testing"

	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/internal/job"
)

func TestWhichWordsAreAmbiguous(t *testing.T) {
	listed := []hosts.Result[[]job.Job]{
		{Host: "gpu1", Value: []job.Job{
			{ID: "aaaaaa000001", Launch: "d1", Name: "ann_train_0", Service: "train", Project: "here", Managed: true},
			{ID: "bbbbbb000001", Name: "exp1", Service: "run", Project: "here", Managed: true},
			{ID: "cccccc000001", Name: "ddp", Service: "run", Project: "here", Managed: true},
			{ID: "dddddd000001", Name: "ann_eval_1", Service: "eval", Project: "here", Managed: true},
		}},
		{Host: "gpu2", Value: []job.Job{
			{ID: "aaaaaa000002", Launch: "d1", Name: "ann_train_0", Service: "train", Project: "here", Managed: true},
			{ID: "eeeeee000001", Name: "exp1", Service: "run", Project: "there", Managed: true},
			{ID: "cccccc000001", Name: "ddp", Service: "run", Project: "here", Managed: true},
			{ID: "ffffff000001", Name: "eval", Service: "run", Project: "there", Managed: true},
		}},
	}
	for word, want := range map[string]bool{
		"exp1": true, "aaaaaa": true, "eval": true,
		"ann_train_0": false, "ddp": false, "train": false, "run": false, "exp*": false, "bbbbbb": false, "aaaaaa000002": false, "aaa": false,
	} {
		if got, _ := Ambiguous("here", []string{word}, listed); (got != "") != want {
			t.Errorf("%s: ambiguous is %v, want %v", word, got != "", want)
		}
	}
}
