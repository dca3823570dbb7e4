package sshconfig

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/keys"
)

// The methods of logging in, as SSH names them.
const (
	MethodKerberos    = "gssapi-with-mic"
	MethodHostBased   = "hostbased"
	MethodKey         = "publickey"
	MethodInteractive = "keyboard-interactive"
	MethodPassword    = "password"
)

// Settings are what ssh would use for one host.
type Settings struct {
	Alias, Hostname, User string
	Port                  int

	Network, BindAddress    string
	ProxyJump, ProxyCommand string
	ControlPath             string
	HasRemoteCommand        bool
	AliveInterval           time.Duration
	AliveCount              int

	HostKeyAlias                     string
	UserKnownHosts, GlobalKnownHosts []string
	StrictHostKeys                   string // "true", "ask", "accept-new" or "false"
	HashKnownHosts, TrustLoopback    bool
	OtherHostKeySource               bool // a command or DNS, which only ssh can ask

	IdentityFiles, CertificateFiles []string
	IdentitiesOnly                  bool
	AgentSocket                     string
	Methods                         []string // of logging in, the preferred first
	PasswordPrompts                 int
	BatchMode, PKCS11               bool
	MayUseKeychain                  bool // for the passphrases of key files, which only ssh can get there

	Algorithms ssh.Algorithms
	// NeedsSystemSSH names a setting that only the ssh program can honour.
	NeedsSystemSSH string
}

// defaultSettings are OpenSSH's, for when there is no ssh program to ask.
func defaultSettings(r Request) *Settings {
	s := &Settings{
		Alias:            r.Host,
		Hostname:         strings.ToLower(r.Host),
		User:             cmp.Or(r.User, localLogin().name),
		Port:             cmp.Or(r.Port, 22),
		Network:          "tcp",
		AliveInterval:    10 * time.Second,
		AliveCount:       3,
		UserKnownHosts:   []string{"~/.ssh/known_hosts", "~/.ssh/known_hosts2"},
		GlobalKnownHosts: []string{"/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"},
		StrictHostKeys:   "ask",
		AgentSocket:      defaultAgentSocket(),
		Methods:          []string{MethodKerberos, MethodHostBased, MethodKey, MethodInteractive, MethodPassword},
		PasswordPrompts:  3,
		Algorithms:       ssh.SupportedAlgorithms(),
	}
	if r.Jump != "none" {
		s.ProxyJump = r.Jump
	}
	s.Algorithms.HostKeys = slices.Concat([]string{ssh.CertAlgoED25519v01, ssh.KeyAlgoED25519}, s.Algorithms.HostKeys)
	return s
}

func defaultAgentSocket() string {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" && runtime.GOOS == "windows" {
		return `\\.\pipe\openssh-ssh-agent`
	}
	return socket
}

// parseSettings reads the output of ssh -G.
func parseSettings(r Request, output string) *Settings {
	s := defaultSettings(r)
	var disabled []string
	for line := range strings.Lines(output) {
		keyword, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		if method, ok := methodSwitches[keyword]; ok && (value == "no" || value == "false") {
			disabled = append(disabled, method)
		}
		s.setRoute(keyword, value)
		s.setHostKeys(keyword, value)
		s.setLogin(keyword, value)
	}
	if !strings.Contains(output, "gssapiauthentication") {
		disabled = append(disabled, MethodKerberos) // This ssh was built without it.
	}
	s.Methods = slices.DeleteFunc(s.Methods, func(method string) bool { return slices.Contains(disabled, method) })
	return s
}

var methodSwitches = map[string]string{
	"gssapiauthentication":         MethodKerberos,
	"hostbasedauthentication":      MethodHostBased,
	"pubkeyauthentication":         MethodKey,
	"kbdinteractiveauthentication": MethodInteractive,
	"passwordauthentication":       MethodPassword,
}

func (s *Settings) setRoute(keyword, value string) {
	if value == "none" {
		return
	}
	number, _ := strconv.Atoi(value)
	switch keyword {
	case "hostname":
		s.Hostname = value
	case "port":
		s.Port = number
	case "addressfamily":
		s.Network = cmp.Or(map[string]string{"inet": "tcp4", "inet6": "tcp6"}[value], "tcp")
	case "bindaddress":
		s.BindAddress = value
	case "proxyjump":
		s.ProxyJump = value
	case "proxycommand":
		s.ProxyCommand = value
	case "controlpath":
		s.ControlPath = value
	case "remotecommand":
		s.HasRemoteCommand = true
	case "serveraliveinterval":
		s.AliveInterval = cmp.Or(time.Duration(number)*time.Second, s.AliveInterval)
	case "serveralivecountmax":
		s.AliveCount = cmp.Or(number, s.AliveCount)
	case "bindinterface", "proxyusefdpass", "revokedhostkeys", "refuseconnection":
		if value != "no" {
			s.NeedsSystemSSH = keyword
		}
	case "kexalgorithms":
		s.Algorithms.KeyExchanges = strings.Split(value, ",")
	case "ciphers":
		s.Algorithms.Ciphers = strings.Split(value, ",")
	case "macs":
		s.Algorithms.MACs = strings.Split(value, ",")
	}
}

func (s *Settings) setHostKeys(keyword, value string) {
	switch keyword {
	case "hostkeyalias":
		s.HostKeyAlias = value
	case "userknownhostsfile":
		s.UserKnownHosts = splitPaths(value)
	case "globalknownhostsfile":
		s.GlobalKnownHosts = splitPaths(value)
	case "stricthostkeychecking":
		s.StrictHostKeys = value
	case "hashknownhosts":
		s.HashKnownHosts = value == "yes"
	case "nohostauthenticationforlocalhost":
		s.TrustLoopback = value == "yes"
	case "knownhostscommand", "verifyhostkeydns":
		s.OtherHostKeySource = s.OtherHostKeySource || value != "none" && value != "false"
	case "hostkeyalgorithms":
		s.Algorithms.HostKeys = strings.Split(value, ",")
	}
}

func (s *Settings) setLogin(keyword, value string) {
	switch keyword {
	case "user":
		s.User = value
	case "identityfile":
		s.IdentityFiles = append(s.IdentityFiles, value)
	case "certificatefile":
		s.CertificateFiles = append(s.CertificateFiles, value)
	case "identitiesonly":
		s.IdentitiesOnly = value == "yes"
	case "identityagent":
		switch {
		case value == "none":
			s.AgentSocket = ""
		case strings.HasPrefix(value, "$"):
			s.AgentSocket = os.Getenv(value[1:])
		case value != "SSH_AUTH_SOCK":
			s.AgentSocket = expandHome(value)
		}
	case "preferredauthentications":
		s.Methods = strings.Split(value, ",")
	case "numberofpasswordprompts":
		s.PasswordPrompts, _ = strconv.Atoi(value)
	case "batchmode":
		s.BatchMode = value == "yes"
	case "pkcs11provider":
		s.PKCS11 = value != "none"
	}
}

// splitPaths undoes ssh -G's joining with spaces. A word that follows an
// absolute path and cannot start one is taken to be a part of it.
func splitPaths(value string) []string {
	if value == "none" {
		return nil
	}
	absolute := func(path string) bool {
		return filepath.IsAbs(path) || strings.IndexAny(path, "/~") == 0 || strings.HasPrefix(path, programDataToken)
	}
	var paths []string
	for word := range strings.SplitSeq(value, " ") {
		if last := len(paths) - 1; last >= 0 && absolute(paths[last]) && !absolute(word) {
			paths[last] += " " + word
		} else {
			paths = append(paths, word)
		}
	}
	return paths
}

// Address returns host:port.
func (s *Settings) Address() string { return net.JoinHostPort(s.Hostname, strconv.Itoa(s.Port)) }

// LoginAddress names the login and its route, since one address is another host behind another proxy.
func (s *Settings) LoginAddress() string {
	address := s.User + "@" + s.Address()
	switch {
	case s.ProxyJump != "":
		return address + " via " + s.ExpandTokens(s.ProxyJump)
	case s.ProxyCommand != "":
		return address + " via the ProxyCommand of " + s.Alias
	}
	return address
}

// LastJump reads ProxyJump as ssh does: as a request for its last host, by way of the others.
func (s *Settings) LastJump() (Request, error) {
	list := s.ExpandTokens(s.ProxyJump)
	comma := strings.LastIndex(list, ",")
	last := strings.TrimSuffix(strings.TrimPrefix(list[comma+1:], "ssh://"), "/")
	hop, err := ParseDestination(last)
	if err != nil {
		return Request{}, hint.With(fmt.Errorf("ProxyJump: %w", err), "write each jump host as [USER@]NAME[:PORT]")
	}
	hop.Jump = list[:max(comma, 0)]
	hop.IsJump = true
	return hop, nil
}

// KnownHost returns the name and the files under which the host's key is looked up.
func (s *Settings) KnownHost() keys.Host {
	host := keys.Host{Name: s.Hostname, Port: s.Port}
	if s.HostKeyAlias != "" {
		host = keys.Host{Name: s.HostKeyAlias}
	}
	for _, file := range slices.Concat(s.UserKnownHosts, s.GlobalKnownHosts) {
		host.Files = append(host.Files, expandHome(file))
	}
	return host
}

// ExpandTokens fills in the % tokens that ssh -G leaves as they are.
func (s *Settings) ExpandTokens(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	machine, _ := os.Hostname()
	shortMachine, _, _ := strings.Cut(machine, ".")
	return strings.NewReplacer(
		"%%", "%", "%h", s.Hostname, "%p", strconv.Itoa(s.Port), "%r", s.User, "%n", s.Alias,
		"%k", cmp.Or(s.HostKeyAlias, s.Alias), "%j", s.ProxyJump, "%l", machine, "%L", shortMachine,
		"%u", localLogin().name, "%d", localLogin().home, "%i", strconv.Itoa(os.Getuid()),
	).Replace(text)
}

var bracedVariable = regexp.MustCompile(`\$\{\w+\}`)

// ExpandPath fills in the ~, tokens and variables of a path.
func (s *Settings) ExpandPath(path string) string {
	return bracedVariable.ReplaceAllStringFunc(expandHome(s.ExpandTokens(path)), os.ExpandEnv)
}

// programDataToken is how ssh for Windows names the parent of its system folder.
const programDataToken = "__PROGRAMDATA__"

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, programDataToken); ok {
		return os.Getenv("ProgramData") + rest
	}
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, rest, _ := strings.Cut(filepath.ToSlash(path[1:]), "/")
	if name == "" {
		return filepath.Join(localLogin().home, rest)
	}
	if other, err := user.Lookup(name); err == nil {
		return filepath.Join(other.HomeDir, rest)
	}
	return path
}

type account struct{ name, home string }

// localLogin prefers the passwd entry to $HOME, as ssh does.
var localLogin = sync.OnceValue(func() account {
	if me, err := user.Current(); err == nil {
		return account{me.Username[strings.LastIndex(me.Username, `\`)+1:], me.HomeDir}
	}
	home, _ := os.UserHomeDir()
	return account{cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME")), home}
})
