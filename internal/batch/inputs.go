package batch

import (
	"slices"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/internal/tree"
)

// selectInput returns the files of an input that are sent, and all that it has.
//
// A task's identity is stored on the hosts, and rests on all of them. If it rested on those
// that are sent, finished tasks would run again whenever fleet learned of another private file.
func selectInput(project *tree.Tree, name, glob string) (sent, all []transfer.File, err error) {
	all, err = project.SelectWithPrivate(name)
	if err == nil {
		sent, err = project.SelectMatch(name, glob)
	}
	return sent, all, hint.Usage(err, "%s", hint.Of(err))
}

// upload lists what a host is sent: the tasks' files, and those of their image or service.
func (c *code) upload() tree.Listing {
	listing := c.tree.List(slices.Concat(c.files, c.context))
	if c.service != nil {
		return listing.With(c.service.Files())
	}
	return listing
}
