package dpdispatcher

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/fleet/fleet/remote"
)

// A Machine is where a submission runs. It keeps none of the file's secrets.
type Machine struct {
	Host      string // as a set of hosts has it
	IsSlurm   bool
	InPlace   bool   // tasks run in their own folders on this machine
	LocalRoot string // absolute
	RemoteDir string // "" in place
	KeyFile   string
	Timeout   time.Duration
	Retries   int

	SecretFiles []string // local ones, that no host may get
	Warnings    []string
}

type machineObject struct {
	BatchType   string          `json:"batch_type"`
	ContextType string          `json:"context_type"`
	LocalRoot   string          `json:"local_root"`
	RemoteRoot  string          `json:"remote_root"`
	Profile     json.RawMessage `json:"remote_profile"`
	RetryCount  *int            `json:"retry_count"`
}

type profileObject struct {
	Hostname       string  `json:"hostname"`
	Username       string  `json:"username"`
	Port           int     `json:"port"`
	KeyFilename    string  `json:"key_filename"`
	Timeout        float64 `json:"timeout"`
	ExecuteCommand string  `json:"execute_command"`
	ProxyCommand   string  `json:"proxy_command"`
}

var secretKeys = []string{"password", "passphrase", "totp_secret"}

// ReadMachine reads a machine's file, or the machine in a submission's. Every error is a usage error.
func ReadMachine(file string) (*Machine, error) {
	n, err := readFile(file)
	if err != nil {
		return nil, err
	}
	if n.member("machine").raw == nil && n.member("batch_type").raw == nil {
		if err := checkNotDPGEN(n); err != nil {
			return nil, err
		}
	}
	return readMachine(n.unwrapped("machine"))
}

func readMachine(n node) (_ *Machine, err error) {
	const defaultRetries = 3
	var given machineObject
	m := &Machine{Host: remote.Local, Retries: defaultRetries}
	m.Warnings, err = decode(n, &given, "clean_asynchronously")
	if err != nil {
		return nil, err
	}
	switch strings.ToLower(given.BatchType) {
	case "shell":
	case "slurm":
		m.IsSlurm = true
	case "":
		if n.member("batch").raw != nil || n.member("machine_type").raw != nil {
			return nil, n.invalid("", "has the form of DP-GEN's old dispatcher",
				"rewrite it for dpdispatcher, with batch_type, context_type and remote_profile")
		}
		if n.member("task_list").raw != nil || n.member("command").raw != nil || n.member("group_size").raw != nil {
			return nil, n.invalid("", "holds no machine", "name the machine's file with --machine")
		}
		return nil, n.invalid("batch_type", "is missing", `give a file with one machine, whose batch_type is "Shell" or "Slurm"`)
	default:
		return nil, n.invalid("batch_type", fmt.Sprintf("%q is not supported", given.BatchType),
			"fleet runs Shell, and Slurm with job arrays; use dpdispatcher itself for the others")
	}
	if given.RetryCount != nil {
		m.Retries = *given.RetryCount
		if m.Retries < 0 || m.Retries > 99 {
			return nil, n.invalid("retry_count", "is out of range", "give a number from 0 to 99")
		}
	}
	m.LocalRoot, err = filepath.Abs(given.LocalRoot)
	if err != nil {
		return nil, err
	}
	profile := n.member("remote_profile")
	switch strings.TrimSuffix(strings.ToLower(given.ContextType), "context") {
	case "lazylocal":
		m.InPlace = true
	case "local":
		if given.RemoteRoot == "" {
			return nil, n.invalid("remote_root", "is missing", "name the folder that tasks run below, or use LazyLocalContext to run them in place")
		}
		m.RemoteDir, err = filepath.Abs(given.RemoteRoot)
	case "ssh":
		m.RemoteDir = given.RemoteRoot
		if !path.IsAbs(m.RemoteDir) && !strings.HasPrefix(m.RemoteDir, "~/") {
			return nil, n.invalid("remote_root", "is not a whole path", `name a folder on the host, such as "/scratch/work"`)
		}
		err = m.readProfile(profile)
	case "":
		return nil, n.invalid("context_type", "is missing", `give "SSHContext", "LocalContext" or "LazyLocalContext"`)
	default:
		return nil, n.invalid("context_type", fmt.Sprintf("%q is not supported", given.ContextType),
			"fleet has SSHContext, LocalContext and LazyLocalContext")
	}
	for _, key := range secretKeys {
		if secret := profile.member(key); secret.raw != nil && string(secret.raw) != `""` {
			m.SecretFiles = append(m.SecretFiles, n.file)
			m.Warnings = append(m.Warnings,
				fmt.Sprintf("%s: %s is not used; fleet logs in as ssh does, and asks for what it needs", n.file, secret.path))
		}
	}
	return m, err
}

func (m *Machine) readProfile(n node) error {
	var given profileObject
	warnings, err := decode(n, &given, append([]string{"tar_compress", "look_for_keys"}, secretKeys...)...)
	switch {
	case err != nil:
		return err
	case given.Hostname == "":
		return n.invalid("hostname", "is missing", "name the host as you would for ssh")
	case given.ExecuteCommand != "":
		return n.invalid("execute_command", "is not supported", "name the inner host as hostname, with a ProxyJump for it in ~/.ssh/config")
	case given.ProxyCommand != "":
		warnings = append(warnings,
			fmt.Sprintf("%s: %s is not used; fleet takes the ProxyCommand of ~/.ssh/config, or -J", n.file, n.key("proxy_command")))
	}
	// Files say 22 as a default, so leave it out and let the ssh config's port win.
	m.Host = given.Hostname
	if cmp.Or(given.Port, 22) != 22 {
		m.Host = net.JoinHostPort(given.Hostname, strconv.Itoa(given.Port))
	}
	if given.Username != "" {
		m.Host = given.Username + "@" + m.Host
	}
	if _, err := remote.ParseTarget(m.Host); err != nil {
		return n.invalid("", "cannot be used: "+err.Error(), "correct hostname, username or port")
	}
	m.KeyFile = given.KeyFilename
	if m.KeyFile != "" {
		m.SecretFiles = append(m.SecretFiles, m.KeyFile)
	}
	m.Timeout = time.Duration(min(max(given.Timeout, 0), 3600) * float64(time.Second))
	m.Warnings = append(m.Warnings, warnings...)
	return nil
}
