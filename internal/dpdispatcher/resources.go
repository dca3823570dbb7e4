package dpdispatcher

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/config"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/sh"
)

// Resources are what each task gets, in fleet's terms.
type Resources struct {
	GPUs     int // a task
	PerGPU   int // tasks that share a card
	MostGPUs int // of all tasks together; 0 for no limit
	Slots    int // tasks at a time; 0 for no limit
	Slurm    job.SchedulerSettings

	// These come before a task, in this order.
	Preamble     []string // the custom flags that are commands
	ModulePurge  bool
	ModuleUnload []string
	Modules      []string
	Source       []string
	Hints        string // sh that exports the resources themselves
	Exports      string // sh for envs, which may hold secrets

	prepend, append []string
}

type resourcesObject struct {
	NumberNode   int             `json:"number_node"`
	CPUPerNode   int             `json:"cpu_per_node"`
	GPUPerNode   int             `json:"gpu_per_node"`
	QueueName    string          `json:"queue_name"`
	GroupSize    int             `json:"group_size"`
	ParaDeg      int             `json:"para_deg"`
	CustomFlags  []string        `json:"custom_flags"`
	ModulePurge  bool            `json:"module_purge"`
	ModuleUnload []string        `json:"module_unload_list"`
	Modules      []string        `json:"module_list"`
	Source       []string        `json:"source_list"`
	Prepend      []string        `json:"prepend_script"`
	Append       []string        `json:"append_script"`
	WaitTime     float64         `json:"wait_time"`
	Envs         json.RawMessage `json:"envs"`
	Strategy     json.RawMessage `json:"strategy"`
	Kwargs       json.RawMessage `json:"kwargs"`
}

type strategyObject struct {
	MultiDevices    bool    `json:"if_cuda_multi_devices"`
	RatioUnfinished float64 `json:"ratio_unfinished"`
	HeaderFile      string  `json:"customized_script_header_template_file"`
}

type kwargsObject struct {
	GPULine *string `json:"custom_gpu_line"`
}

func (s *Submission) readResources(n node) error {
	var (
		given    = resourcesObject{NumberNode: 1, CPUPerNode: 1, ParaDeg: 1}
		strategy strategyObject
		kwargs   kwargsObject
	)
	if err := s.addWarnings(decode(n, &given, "batch_type", "task_in_para", "gpu_in_use")); err != nil {
		return err
	}
	if err := s.addWarnings(decode(n.member("strategy"), &strategy)); err != nil {
		return err
	}
	if err := s.addWarnings(decode(n.member("kwargs"), &kwargs)); err != nil {
		return err
	}
	for _, count := range []struct {
		key                string
		value, least, most int
	}{
		{"number_node", given.NumberNode, 1, 100_000}, {"cpu_per_node", given.CPUPerNode, 0, 100_000}, {"gpu_per_node", given.GPUPerNode, 0, 256},
		{"group_size", given.GroupSize, 0, 1 << 30}, {"para_deg", given.ParaDeg, 1, 1000},
	} {
		if count.value < count.least || count.value > count.most {
			return n.invalid(count.key, "is out of range", fmt.Sprintf("give a number from %d to %d", count.least, count.most))
		}
	}
	switch {
	case strategy.HeaderFile != "":
		return n.invalid("strategy.customized_script_header_template_file", "is not supported", "put its lines in custom_flags")
	case strategy.MultiDevices && (given.GPUPerNode == 0 || given.NumberNode != 1):
		return n.invalid("strategy.if_cuda_multi_devices", "needs cards, and one node", "set gpu_per_node to 1 or more, and number_node to 1")
	case strategy.RatioUnfinished != 0 || given.WaitTime != 0:
		s.warn("%s: wait_time and ratio_unfinished are ignored: all tasks are submitted at once, and run to their end", n.file)
	}
	s.Resources = Resources{
		PerGPU: 1, ModulePurge: given.ModulePurge, ModuleUnload: given.ModuleUnload, Modules: given.Modules, Source: given.Source,
		prepend: given.Prepend, append: given.Append,
	}
	if s.Machine.IsSlurm {
		s.applySlurm(given, strategy.MultiDevices)
	} else {
		s.applyShell(given, strategy.MultiDevices)
	}
	if s.Machine.IsSlurm && kwargs.GPULine != nil { // it stands in place of the gres
		s.GPUs, s.PerGPU = 0, 1
		s.splitFlags([]string{*kwargs.GPULine})
	}
	s.splitFlags(given.CustomFlags)
	if key, next := config.CheckSlurm(s.Slurm); key != "" {
		return n.invalid(map[string]string{"partition": "queue_name", "flags": "custom_flags"}[key], "has a value that cannot be used", next)
	}
	return s.readEnvs(n.member("envs"), given)
}

// applyShell runs as many tasks at a time as dpdispatcher would, on as many cards.
func (s *Submission) applyShell(given resourcesObject, rotates bool) {
	cards := given.GPUPerNode
	switch {
	case cards == 0:
		groups := 1
		if given.GroupSize > 0 {
			groups = (len(s.Tasks) + given.GroupSize - 1) / given.GroupSize
		}
		s.Slots = min(groups*given.ParaDeg, 100_000)
	case rotates:
		s.GPUs, s.MostGPUs, s.PerGPU = 1, cards, given.ParaDeg
	default:
		s.GPUs = 1
		s.MostGPUs = cards
		s.PerGPU = (given.ParaDeg + cards - 1) / cards
		if cards > 1 {
			s.warn("each task gets one of gpu_per_node's %d cards; a task that needs more belongs in a batch file with gpus = %[1]d", cards)
		}
	}
}

// applySlurm gives a task its share of what dpdispatcher asks for a job, which runs several at a time.
func (s *Submission) applySlurm(given resourcesObject, rotates bool) {
	atOnce := given.ParaDeg
	s.GPUs = given.GPUPerNode
	if rotates {
		s.GPUs = 1
		atOnce *= given.GPUPerNode
	} else {
		s.GPUs = (s.GPUs + atOnce - 1) / atOnce
	}
	if s.GPUs*atOnce > given.GPUPerNode {
		s.PerGPU = given.ParaDeg
	}
	s.Slurm.Partition = given.QueueName
	s.Slurm.Flags = []string{fmt.Sprint("--nodes=", given.NumberNode), fmt.Sprint("--ntasks-per-node=", max(given.CPUPerNode/atOnce, 1))}
}

// splitFlags separates the lines for sbatch from those for the shell.
func (s *Submission) splitFlags(flags []string) {
	for line := range strings.Lines(strings.Join(flags, "\n")) {
		line = strings.TrimSpace(line)
		if flag, isFlag := strings.CutPrefix(line, "#SBATCH"); isFlag && strings.TrimSpace(flag) != "" {
			s.Slurm.Flags = append(s.Slurm.Flags, strings.TrimSpace(flag))
		} else if line != "" && line[0] != '#' {
			s.Preamble = append(s.Preamble, line)
		}
	}
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// readEnvs keeps the file's order, since a value may use an earlier one.
func (s *Submission) readEnvs(n node, given resourcesObject) error {
	s.Hints = fmt.Sprintf("export DPDISPATCHER_NUMBER_NODE=%d DPDISPATCHER_CPU_PER_NODE=%d DPDISPATCHER_GPU_PER_NODE=%d "+
		"DPDISPATCHER_QUEUE_NAME=%s DPDISPATCHER_GROUP_SIZE=%d\n",
		given.NumberNode, given.CPUPerNode, given.GPUPerNode, sh.Quote(given.QueueName), given.GroupSize)
	if n.raw == nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(n.raw))
	if open, _ := decoder.Token(); open != json.Delim('{') { // the file is JSON
		return n.invalid("", "has a value of the wrong kind", `give an object, such as {"OMP_NUM_THREADS": 4}`)
	}
	for decoder.More() {
		key, _ := decoder.Token()
		name, value := fmt.Sprint(key), json.RawMessage{}
		_ = decoder.Decode(&value)
		texts, err := scalars(value)
		switch {
		case strings.HasPrefix(name, "_comment"):
		case !variableName.MatchString(name):
			return n.invalid(strconv.Quote(name), "cannot be a variable", "use letters, digits and '_'")
		case err != nil:
			return n.invalid(name, "has a value of the wrong kind", err.Error())
		case name == "CUDA_VISIBLE_DEVICES" || name == "NVIDIA_VISIBLE_DEVICES":
			s.warn("%s: %s is ignored: a task gets cards that are free, as gpu_per_node says", n.file, n.key(name))
		default:
			for _, text := range texts {
				s.Exports += "export " + name + "=" + shellValue(text) + "\n"
			}
		}
	}
	return nil
}

// scalars returns a value, or a list's, as Python prints them.
func scalars(raw json.RawMessage) (texts []string, err error) {
	var items []json.RawMessage
	if raw[0] != '[' || json.Unmarshal(raw, &items) != nil {
		items = []json.RawMessage{raw}
	}
	for _, item := range items {
		text := strings.NewReplacer("true", "True", "false", "False", "null", "None").Replace(string(item))
		if item[0] == '[' || item[0] == '{' || item[0] == '"' && json.Unmarshal(item, &text) != nil {
			return nil, errors.New("give text, a number or a list of these")
		}
		texts = append(texts, text)
	}
	return texts, nil
}

var (
	oneWord = regexp.MustCompile(`^(?:\$\([^()]*\)|` + "`[^`]*`|[^`" + `\s'"\\;&|<>()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*$`)
	// What expands within double quotes, or else what is special there.
	expandsOrSpecial = regexp.MustCompile(`\$\([^()]*\)|\$\{[^{}]*\}|\$[({]|["\\` + "`]")
)

// shellValue leaves a value that dpdispatcher can export as it is, quotes and all. Any other,
// such as one with spaces, becomes one word in which variables still expand.
func shellValue(text string) string {
	if oneWord.MatchString(text) && strings.Count(text, "${") <= strings.Count(text, "}") {
		return text
	}
	home := ""
	if rest, fromHome := strings.CutPrefix(text, "~/"); fromHome {
		home, text = "~/", rest
	}
	return home + `"` + expandsOrSpecial.ReplaceAllStringFunc(text, func(found string) string {
		if len(found) > 2 {
			return found
		}
		return `\` + found
	}) + `"`
}
