package protocol

import "github.com/fleet/fleet/internal/job"

// Render has the host's Compose render a project. Its result is Rendered.
type Render struct {
	Project job.Compose `json:"project"` // with no Command and no Document
	Files   job.Words   `json:"files"`
}

// Rendered is a project as one compose file, or Compose's refusal.
type Rendered struct {
	Command []string `json:"command"` // that calls the host's Compose; nil if it has none
	Refused bool     `json:"refused,omitempty"`
	Stderr  job.Text `json:"stderr,omitempty"`

	Document job.Text `json:"document,omitempty"`
	// Runtimes are Docker's, if the document asks for one.
	Runtimes []string `json:"runtimes,omitempty"`
}

// ImageUsers has the images that a host has, each with the user that it runs as.
type ImageUsers map[string]string

// Build builds one image, and sends the log. Its result is Built.
type Build struct {
	// Compose, if not nil, is called in place of docker.
	Compose *job.Compose `json:"compose,omitempty"`
	Args    job.Words    `json:"args"` // after "build"
	// Env has the values of build arguments, which must not be on a command line.
	Env      job.Words `json:"env,omitempty"`
	BuildKit bool      `json:"buildkit,omitempty"` // or else the host's choice

	Key *BuildKey `json:"key,omitempty"`
}

// The build arguments in which the fabfile's Dockerfiles take the host's ssh key.
const (
	PrivateKeyArgument = "ssh_prv_key"
	PublicKeyArgument  = "ssh_pub_key"
)

// A BuildKey gives a build the host's public ssh key.
type BuildKey struct {
	File    string      `json:"file,omitempty"` // "" for id_rsa, else id_ed25519
	Private *PrivateKey `json:"private,omitempty"`
}

// A PrivateKey gives a build the private key too. Docker's classic builder then
// runs it, since only that one's stages can be found and removed.
type PrivateKey struct {
	// Image is the name that the image gets once it is seen not to hold the key.
	Image      string   `json:"image"`
	Dockerfile job.Text `json:"dockerfile"`
	// Label is the NAME=VALUE that Dockerfile gives to each of its stages.
	Label string `json:"label"`
}

// Built tells how a Build went.
type Built struct {
	Failed     bool `json:"failed,omitempty"` // the end of its log says why
	NoKey      bool `json:"no_key,omitempty"` // the host has no key to give
	KeyInImage bool `json:"key_in_image,omitempty"`
}

// Dependencies starts services, and leaves alone those that run: jobs may use them. Its result is DependenciesStarted.
type Dependencies struct {
	Project  job.Compose `json:"project"`
	Services []string    `json:"services"`
	// The order waits until these have become healthy, and those have ended well.
	Healthy   []string `json:"healthy,omitempty"`
	Completed []string `json:"completed,omitempty"`
}

// DependenciesStarted tells how Dependencies went.
type DependenciesStarted struct {
	// Running has the images of the containers that ran already, by service.
	Running map[string][]string `json:"running,omitempty"`
	Failure job.Text            `json:"failure,omitempty"`
}
