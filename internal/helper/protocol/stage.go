package protocol

import (
	"io/fs"
	"time"

	"github.com/fleet/fleet/internal/job"
)

// CommandStage holds a stage for as long as the client lives. After a StageRequest it takes Orders.
const CommandStage = "stage"

// A StageRequest asks for a new stage, or with Visit only for a way into one.
type StageRequest struct {
	Project string  `json:"project,omitempty"` // PERSON/PROJECT
	ID      string  `json:"id,omitempty"`
	Origin  *Origin `json:"origin,omitempty"`
	// Reuse freezes the stage at once, if that needs no upload.
	Reuse *Reuse `json:"reuse,omitempty"`

	Visit *job.Stage `json:"visit,omitempty"`
}

// An Origin is the client's folder that a project comes from.
type Origin struct {
	ID     string `json:"id"`
	Record string `json:"record"`
	// IsChecked says that the client has compared the folder with those that the host knows.
	IsChecked bool   `json:"is_checked,omitempty"`
	MovedFrom string `json:"moved_from,omitempty"` // the id that it had before
}

// Staged is the reply to a StageRequest.
type Staged struct {
	Stage    job.Stage `json:"stage"`
	IsReused bool      `json:"is_reused,omitempty"`
	// UnknownOrigin asks the client to check the origin, and to send its request again.
	UnknownOrigin bool     `json:"unknown_origin,omitempty"`
	Failure       *Failure `json:"failure,omitempty"`
}

// An Order is one piece of work in a stage. Exactly one field is set.
type Order struct {
	Freeze       *Freeze    `json:"freeze,omitempty"`
	MakeWritable []Writable `json:"make_writable,omitempty"`
	Keep         *Keep      `json:"keep,omitempty"`

	Environment *Environment `json:"environment,omitempty"`

	Render       *Render       `json:"render,omitempty"`
	FindImages   []string      `json:"find_images,omitempty"` // its result is ImageUsers
	Build        *Build        `json:"build,omitempty"`
	Dependencies *Dependencies `json:"dependencies,omitempty"`
	// PruneImages has the end of the stage prune the project's images, as it does after a Build.
	PruneImages bool `json:"prune_images,omitempty"`
}

// An OrderReply is one of any number that answer an Order. The last is Done.
type OrderReply struct {
	Log     []byte   `json:"log,omitempty"`    // a piece of a program's output
	Result  []byte   `json:"result,omitempty"` // a piece of the JSON of the order's result
	Done    bool     `json:"done,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
}

// Freeze gives the uploaded files a folder that no later launch changes.
type Freeze struct {
	Code    string    `json:"code"`    // their digest
	Outputs job.Words `json:"outputs"` // the lasting folders to make, below the project's
	// IsKept says that nothing was uploaded: the files are the version Code that the project keeps.
	IsKept bool `json:"is_kept,omitempty"`

	// Git and Patch, which leads from its commit to the files, are for the records of the jobs.
	Git   *job.Git `json:"git,omitempty"`
	Patch job.Text `json:"patch,omitempty"`
}

// Reuse is a Freeze of the version that the project has frozen last, if that is Code, or if Changes lead from there to Code.
type Reuse struct {
	Freeze
	Changes Changes `json:"changes,omitzero"`
	// IsReadOnly says that no job writes to the files.
	IsReadOnly bool `json:"is_read_only,omitempty"`
}

// Changes make one version of the code of another, in the order of the fields.
type Changes struct {
	From    string    `json:"from"`              // the other's digest
	Removed job.Words `json:"removed,omitempty"` // with all that is in them
	Folders job.Words `json:"folders,omitempty"`
	Files   []NewFile `json:"files,omitempty"`
}

// A NewFile is a small file of Changes.
type NewFile struct {
	Path     job.Text    `json:"path"`
	Mode     fs.FileMode `json:"mode"`
	Modified time.Time   `json:"modified"`
	Content  []byte      `json:"content"`
	// StoreName is what the project's store calls it. Other versions of the file have the same name up to the first "-".
	StoreName string `json:"store_name"`
}

// A Writable is a path among the frozen files that a container is to write to.
type Writable struct {
	Path job.Text `json:"path"`
	User string   `json:"user,omitempty"` // "" opens only the folders
}

// Keep makes the frozen files last until clean, for jobs that start after the stage has ended.
type Keep struct {
	// Image is kept from being pruned until Slot gets another. Both may be "".
	Slot  string `json:"slot,omitempty"`
	Image string `json:"image,omitempty"`
}
