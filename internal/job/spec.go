package job

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/internal/sh"
)

// SpecVersion is the version of the Specs that this fleet writes.
const SpecVersion = 1

// The runtimes that a Spec may name.
const (
	RuntimeProcess = "process"
	RuntimeDocker  = "docker"
	RuntimeCompose = "compose"
	// A job of an image is described for RuntimeDocker, and gets one of these on a host that has it in Docker's place.
	RuntimePodman    = "podman"
	RuntimeApptainer = "apptainer"
)

// The kinds of job that run on a host's own cards.
const (
	KindProcess   = "process"
	KindContainer = "container"
)

// A Spec describes one job. It is the same in a launch, a queue, a Slurm submission and a job's record.
type Spec struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Launch is shared by the jobs that are started together; "" for a job that starts alone.
	Launch string `json:"launch,omitempty"`
	// Name is the job's whole name. Without one, placing makes it of NamePrefix and the cards.
	Name       string `json:"name,omitempty"`
	NamePrefix string `json:"name_prefix,omitempty"`

	Person  Person    `json:"person"`
	Project string    `json:"project"`
	Service string    `json:"service,omitempty"`
	Script  string    `json:"script,omitempty"`
	Created time.Time `json:"created,omitzero"`

	Runtime string `json:"runtime"`
	// Command is a container's argument list. For a process, one word is shell text, and several are an argument list.
	Command Words `json:"command,omitempty"`
	// Env has NAME=VALUE entries, of which the last of a name wins.
	Env Words `json:"env,omitempty"`
	// GivenNames are those of the variables that the command line has set. They are for the job's record.
	GivenNames []string `json:"given_names,omitempty"`
	// Dir is where the job starts: on the host for a process, and else in the container. "" is the default.
	Dir       Text       `json:"dir,omitempty"`
	Container *Container `json:"container,omitempty"` // for a job of an image
	Compose   *Compose   `json:"compose,omitempty"`   // for RuntimeCompose

	// Terminal is set for a job that has one.
	Terminal *Terminal `json:"terminal,omitempty"`

	// Environment is set for a process whose project has one.
	Environment *Environment `json:"environment,omitempty"`
	// Data are the folders that its host must have. Its frozen files or its mounts lead to them.
	Data Data `json:"data,omitempty"`

	// Stage is the upload that the job's files come from; nil if it has none.
	Stage *Stage `json:"stage,omitempty"`
	// Folders are those of the host that clean must leave while the job is listed.
	Folders Words `json:"folders,omitempty"`

	Needs   Needs         `json:"needs"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// IdleTimeout stops the job once its cards have done nothing for that long. It is 0 for the default, or NeverIdle.
	IdleTimeout time.Duration `json:"idle_timeout,omitempty"`
	// Retries is how often the job is run again after it has failed or run past its Timeout, which is that of each attempt.
	Retries int `json:"retries,omitempty"`

	Priority Priority `json:"priority,omitempty"`
	// Grace is how long the job has to end when it yields, or when its time is up and it has Retries; 0 for DefaultGrace.
	Grace time.Duration `json:"grace,omitempty"`
	// IsHold says that the job only keeps its cards for the person's other jobs.
	IsHold bool `json:"is_hold,omitempty"`
	// IsLasting says that it runs until somebody stops it, so that nobody waits for its cards.
	IsLasting bool `json:"is_lasting,omitempty"`
	// IsMeasured has its cards sampled closely, since its peak of memory is asked for.
	IsMeasured bool `json:"is_measured,omitempty"`
	// Batch is the id of the ticket that a task has waited under.
	Batch string `json:"batch,omitempty"`
	// Queued is set for a job that waits on its host, with no client.
	Queued *Queued `json:"queued,omitempty"`

	// Watch is how long a start waits to see whether the job ends at once.
	Watch time.Duration `json:"watch,omitempty"`

	// Node and Peers are set for a rank of a job on several hosts.
	Node  *Node  `json:"node,omitempty"`
	Peers *Peers `json:"peers,omitempty"`

	// Task is set for a task of a batch.
	Task *Task `json:"task,omitempty"`

	// Rerun is set for a job that repeats another.
	Rerun *Rerun `json:"rerun,omitempty"`

	// Scheduling is for a cluster's scheduler; nil asks it for nothing but Needs.
	Scheduling *Scheduling `json:"scheduling,omitempty"`

	// Replace is set for a rollout's container.
	Replace *Replace `json:"replace,omitempty"`

	// Assigned is filled in when the job is placed.
	Assigned Assignment `json:"assigned,omitzero"`
}

// Needs are what a job asks of its host.
type Needs struct {
	GPUs      int    `json:"gpus"`
	Model     string `json:"model,omitempty"`
	MemoryMiB int    `json:"memory_mib,omitempty"`
	Indexes   []int  `json:"indexes"` // only these cards; nil for any
	// PerGPU is how many jobs of one batch may use a card together; 0 means 1.
	PerGPU int `json:"per_gpu,omitempty"`
	// ShareMiB is the memory that the job needs on each card, if it shares them with anybody's sharing jobs.
	ShareMiB int `json:"share_mib,omitempty"`

	Port *PortNeed `json:"port,omitempty"`
}

// The most that Needs may ask for.
const (
	MostPerGPU   = 1000
	MostShareMiB = 1 << 24
)

// ContextMiB is what a sharing job is allowed on top of its share, for the CUDA context that frameworks do not count.
const ContextMiB = 1024

// SharingEnv returns the variables that keep JAX and TensorFlow from taking a whole card, if the job shares its own.
func (n Needs) SharingEnv() []string {
	if n.ShareMiB == 0 {
		return nil
	}
	return []string{"XLA_PYTHON_CLIENT_PREALLOCATE=false", "TF_FORCE_GPU_ALLOW_GROWTH=true"}
}

// A PortNeed asks for a free port of the host.
type PortNeed struct {
	First     int  `json:"first"`
	PlusIndex bool `json:"plus_index,omitempty"` // the search begins at First plus the index of the job's first card
	Exact     bool `json:"exact,omitempty"`      // no port but First will do
}

// An Assignment is what placing gave a job.
type Assignment struct {
	Name     string   `json:"name"`
	GPUs     []int    `json:"gpus,omitempty"` // nvidia-smi's indexes
	GPUUUIDs []string `json:"gpu_uuids,omitempty"`
	Port     int      `json:"port,omitempty"`
	// Link is the slowest between its cards, in the driver's word; "" for one card, or if it is not known.
	Link string `json:"link,omitempty"`
	// JobPort is the job's $FLEET_PORT. It is chosen with the claim, so a Plan has none.
	JobPort int `json:"job_port,omitempty"`
	// Cards describe those cards, and Access is how the job gets them. They are filled in with the claim, so a Plan has none.
	Cards  []Card `json:"cards,omitempty"`
	Access Access `json:"access,omitzero"`
	// AllGPUs says that a job that wants all cards has all that the host has, and asks Docker for them so.
	AllGPUs bool `json:"all_gpus,omitempty"`
	// Inherited are the UUIDs of the predecessor's cards, which a job with a Replace claims too until its swap has ended.
	Inherited []string `json:"inherited,omitempty"`
	// InheritedAccess is how the predecessor has those cards, should the swap have to start it again.
	InheritedAccess Access `json:"inherited_access,omitzero"`
	// Timeout is the host's own limit, for a job that has none.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Fraction is how much of each card counts as the job's use: less than 1 if it shares them, or they are slices.
	Fraction float64 `json:"fraction,omitempty"`
	// Waited is how long its ticket had waited when it got the cards.
	Waited time.Duration `json:"waited,omitempty"`
	// HeldUntil is when the hold ends whose cards the job got, or zero.
	HeldUntil time.Time `json:"held_until,omitzero"`
}

// Mark is in the environment of all processes of the job with that id, also of those that leave its session.
func Mark(id string) string { return "FLEET_JOB_ID=" + id }

// PortVariable names the port that a job has to itself.
const PortVariable = "FLEET_PORT"

// Env returns the variables that tell a job its cards and its port.
func (a Assignment) Env() []string {
	env := []string{"FLEET_GPUS=" + JoinIndexes(a.GPUs), "FLEET_GPU_UUIDS=" + strings.Join(a.GPUUUIDs, ",")}
	if a.JobPort != 0 {
		env = append(env, PortVariable+"="+strconv.Itoa(a.JobPort))
	}
	return env
}

// A Container is how an engine runs a job's image.
type Container struct {
	Image      string   `json:"image"`
	Volumes    Words    `json:"volumes,omitempty"` // SOURCE:TARGET[:MODE]; a source may begin with ~
	Ports      []string `json:"ports,omitempty"`
	Network    string   `json:"network,omitempty"`
	ShmSize    string   `json:"shm_size,omitempty"`
	Ulimits    []string `json:"ulimits,omitempty"`
	User       string   `json:"user,omitempty"`
	Privileged bool     `json:"privileged,omitempty"`
	Init       bool     `json:"init,omitempty"`
	DockerArgs Words    `json:"docker_args,omitempty"`

	// These are for the job's record: the id that Image stood for, and the name where Image is that id.
	ImageID   string `json:"image_id,omitempty"`
	ImageName string `json:"image_name,omitempty"`
	// Defaults are those of the image, for an engine that does not honour them itself.
	Defaults ImageDefaults `json:"defaults,omitzero"`
}

// ImageDefaults are what an image's Dockerfile has set.
type ImageDefaults struct {
	Entrypoint []string `json:"entrypoint,omitempty"`
	WorkingDir string   `json:"working_dir,omitempty"`
	Env        []string `json:"env,omitempty"`
}

// SeesEveryCard reports whether Docker shows the container more than it is given.
func (c Container) SeesEveryCard() bool {
	return c.Privileged || slices.ContainsFunc(c.Volumes, func(volume string) bool {
		source, _, _ := strings.Cut(volume, ":")
		return path.Clean(source) == "/dev"
	})
}

// A Compose is a service of a rendered Compose project.
type Compose struct {
	Command []string `json:"command"` // "docker compose" or "docker-compose", as words
	Project string   `json:"project"`
	Dir     Text     `json:"dir"`
	EnvFile string   `json:"env_file,omitempty"` // below Dir; read in place of .env
	// Variables are the NAME=VALUE entries that Compose itself gets.
	Variables Words `json:"variables,omitempty"`
	// Document is the whole compose file. It holds secrets, so a launch never writes it to a disk.
	// What is known only once the job is placed stands in it as a variable; see ComposeVariables.
	Document string   `json:"document"`
	Networks []string `json:"networks,omitempty"` // that Compose may have to create

	Service      string `json:"service"`
	Image        string `json:"image"`
	KeepTerminal bool   `json:"keep_terminal,omitempty"`
	MainPort     string `json:"main_port,omitempty"` // of the container, such as "7860/tcp"
	// SeesEveryCard says that the service is privileged or mounts /dev.
	SeesEveryCard bool `json:"sees_every_card,omitempty"`

	Cards ComposeCards `json:"cards,omitzero"`
	Made  Made         `json:"made,omitzero"`
}

// Kind returns the kind that the job is listed as. Only Docker lists its own: the container
// of another engine is known by its record and has its claim, as a process does.
func (s Spec) Kind() string {
	if s.Runtime == RuntimeDocker || s.Runtime == RuntimeCompose {
		return KindContainer
	}
	return KindProcess
}

// InContainer reports whether the job sees an image's files, and of the host's only those that are mounted.
func (s Spec) InContainer() bool { return s.Runtime != RuntimeProcess && s.Runtime != "" }

// TakesAnyEngine reports whether the job runs an image with whichever engine its host has.
func (s Spec) TakesAnyEngine() bool {
	return s.InContainer() && s.Runtime != RuntimeCompose && s.Replace == nil
}

// TimeLimit returns how long a placed job may run; 0 for ever.
func (s Spec) TimeLimit() time.Duration { return cmp.Or(s.Timeout, s.Assigned.Timeout) }

// MayStartLater reports whether the job may start, or start again, after its client has gone.
func (s Spec) MayStartLater() bool {
	return s.Task != nil || s.Queued != nil || s.Priority == Low || s.Retries > 0
}

// Image returns the name of the image that the job runs in, or "".
func (s Spec) Image() string {
	switch {
	case s.Container != nil:
		return s.Container.Image
	case s.Compose != nil:
		return s.Compose.Image
	}
	return ""
}

// ShellText returns the command of a process.
func (s Spec) ShellText() string {
	if len(s.Command) == 1 {
		return s.Command[0]
	}
	return sh.Quote(s.Command...)
}

// Job returns the job as it is listed before it starts.
func (s Spec) Job() Job {
	j := Job{
		ID: s.ID, Launch: s.Launch, Name: cmp.Or(s.Assigned.Name, s.Name), Kind: s.Kind(),
		User: s.Person.Owner, Mine: true, Managed: true,
		Project: s.Project, Service: s.Service, Script: s.Script,
		State: Pending, GPUs: s.Assigned.GPUs, GPUUUIDs: s.Assigned.GPUUUIDs, Link: s.Assigned.Link, Node: s.Node,
	}
	if s.InContainer() && j.Kind == KindProcess {
		j.Engine = s.Runtime
	}
	if s.Node == nil { // a rank's port is the master's, and no notebook's
		j.Port = s.Assigned.Port
	}
	return j
}

// An id becomes part of paths.
var validID = regexp.MustCompile(`^[0-9a-z]{1,64}$`)

// IsID reports whether text can be a job's id.
func IsID(text string) bool { return validID.MatchString(text) }

// Check returns why a host cannot act on s.
func (s Spec) Check() error {
	switch {
	case s.Version != SpecVersion:
		return fmt.Errorf("the job is described in version %d, and this fleet knows version %d", s.Version, SpecVersion)
	case !IsID(s.ID):
		return fmt.Errorf("%q cannot be a job's id", s.ID)
	case s.InContainer() && s.Runtime != RuntimeCompose && s.Container == nil, s.Runtime == RuntimeCompose && s.Compose == nil:
		return errors.New("the job does not say what its container is")
	case s.Replace != nil && (s.Runtime != RuntimeDocker || s.Name == ""):
		return errors.New("only a named container of an image can replace another")
	}
	return nil
}

// ParseSpec reads a Spec's JSON, and checks it.
func ParseSpec(data []byte) (Spec, error) {
	var s Spec
	if err := json.Unmarshal(data, &s); err != nil {
		return s, err
	}
	return s, s.Check()
}
