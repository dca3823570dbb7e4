package batch

import (
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/tree"
	"github.com/fleet/fleet/remote"
)

// selectInput returns the files of an input that are sent, and all that it has.
//
// A task's identity is stored on the hosts, and rests on all of them. If it rested on those
// that are sent, finished tasks would run again whenever fleet learned of another private file.
func selectInput(project *tree.Tree, name, glob string) (sent, all []remote.File, err error) {
	all, err = project.SelectWithPrivate(name)
	if err == nil {
		sent, err = project.SelectMatch(name, glob)
	}
	return sent, all, hint.Usage(err, "%s", hint.Of(err))
}
