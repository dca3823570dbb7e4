package remote

import (
	"cmp"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/keys"
)

// settings are what ssh would use for one host.
type settings struct {
	alias, hostname, user string
	port                  int

	network, bindAddress    string
	proxyJump, proxyCommand string
	controlPath             string
	hasRemoteCommand        bool
	aliveInterval           time.Duration
	aliveCount              int

	hostKeyAlias                     string
	userKnownHosts, globalKnownHosts []string
	strictHostKeys                   string // "true", "ask", "accept-new" or "false"
	hashKnownHosts, trustLoopback    bool
	otherHostKeySource               bool // a command or DNS, which only ssh can ask

	identityFiles, certificateFiles []string
	identitiesOnly                  bool
	agentSocket                     string
	methods                         []string // of logging in, the preferred first
	passwordPrompts                 int
	batchMode, pkcs11               bool

	algorithms ssh.Algorithms
	// needsSystemSSH names a setting that only the ssh program can honour.
	needsSystemSSH string
}

// defaultSettings are OpenSSH's, for when there is no ssh program to ask.
func defaultSettings(r request) *settings {
	s := &settings{
		alias: r.host, hostname: strings.ToLower(r.host), user: cmp.Or(r.user, localLogin().name), port: cmp.Or(r.port, 22),
		network: "tcp", aliveInterval: 10 * time.Second, aliveCount: 3,
		userKnownHosts:   []string{"~/.ssh/known_hosts", "~/.ssh/known_hosts2"},
		globalKnownHosts: []string{"/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"},
		strictHostKeys:   "ask",
		agentSocket:      defaultAgentSocket(),
		methods:          []string{methodKerberos, methodHostBased, methodKey, methodInteractive, methodPassword},
		passwordPrompts:  3,
		algorithms:       ssh.SupportedAlgorithms(),
	}
	if r.jump != "none" {
		s.proxyJump = r.jump
	}
	s.algorithms.HostKeys = slices.Concat([]string{ssh.CertAlgoED25519v01, ssh.KeyAlgoED25519}, s.algorithms.HostKeys)
	return s
}

// parseSettings reads the output of ssh -G.
func parseSettings(r request, output string) *settings {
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
		disabled = append(disabled, methodKerberos) // This ssh was built without it.
	}
	s.methods = slices.DeleteFunc(s.methods, func(method string) bool { return slices.Contains(disabled, method) })
	return s
}

var methodSwitches = map[string]string{
	"gssapiauthentication":         methodKerberos,
	"hostbasedauthentication":      methodHostBased,
	"pubkeyauthentication":         methodKey,
	"kbdinteractiveauthentication": methodInteractive,
	"passwordauthentication":       methodPassword,
}

func (s *settings) setRoute(keyword, value string) {
	if value == "none" {
		return
	}
	number, _ := strconv.Atoi(value)
	switch keyword {
	case "hostname":
		s.hostname = value
	case "port":
		s.port = number
	case "addressfamily":
		s.network = cmp.Or(map[string]string{"inet": "tcp4", "inet6": "tcp6"}[value], "tcp")
	case "bindaddress":
		s.bindAddress = value
	case "proxyjump":
		s.proxyJump = value
	case "proxycommand":
		s.proxyCommand = value
	case "controlpath":
		s.controlPath = value
	case "remotecommand":
		s.hasRemoteCommand = true
	case "serveraliveinterval":
		s.aliveInterval = cmp.Or(time.Duration(number)*time.Second, s.aliveInterval)
	case "serveralivecountmax":
		s.aliveCount = cmp.Or(number, s.aliveCount)
	case "bindinterface", "proxyusefdpass", "revokedhostkeys", "refuseconnection":
		if value != "no" {
			s.needsSystemSSH = keyword
		}
	case "kexalgorithms":
		s.algorithms.KeyExchanges = strings.Split(value, ",")
	case "ciphers":
		s.algorithms.Ciphers = strings.Split(value, ",")
	case "macs":
		s.algorithms.MACs = strings.Split(value, ",")
	}
}

func (s *settings) setHostKeys(keyword, value string) {
	switch keyword {
	case "hostkeyalias":
		s.hostKeyAlias = value
	case "userknownhostsfile":
		s.userKnownHosts = splitPaths(value)
	case "globalknownhostsfile":
		s.globalKnownHosts = splitPaths(value)
	case "stricthostkeychecking":
		s.strictHostKeys = value
	case "hashknownhosts":
		s.hashKnownHosts = value == "yes"
	case "nohostauthenticationforlocalhost":
		s.trustLoopback = value == "yes"
	case "knownhostscommand", "verifyhostkeydns":
		s.otherHostKeySource = s.otherHostKeySource || value != "none" && value != "false"
	case "hostkeyalgorithms":
		s.algorithms.HostKeys = strings.Split(value, ",")
	}
}

func (s *settings) setLogin(keyword, value string) {
	switch keyword {
	case "user":
		s.user = value
	case "identityfile":
		s.identityFiles = append(s.identityFiles, value)
	case "certificatefile":
		s.certificateFiles = append(s.certificateFiles, value)
	case "identitiesonly":
		s.identitiesOnly = value == "yes"
	case "identityagent":
		switch {
		case value == "none":
			s.agentSocket = ""
		case strings.HasPrefix(value, "$"):
			s.agentSocket = os.Getenv(value[1:])
		case value != "SSH_AUTH_SOCK":
			s.agentSocket = expandHome(value)
		}
	case "preferredauthentications":
		s.methods = strings.Split(value, ",")
	case "numberofpasswordprompts":
		s.passwordPrompts, _ = strconv.Atoi(value)
	case "batchmode":
		s.batchMode = value == "yes"
	case "pkcs11provider":
		s.pkcs11 = value != "none"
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

func (s *settings) address() string { return net.JoinHostPort(s.hostname, strconv.Itoa(s.port)) }

func (s *settings) knownHost() keys.Host {
	host := keys.Host{Name: s.hostname, Port: s.port}
	if s.hostKeyAlias != "" {
		host = keys.Host{Name: s.hostKeyAlias}
	}
	for _, file := range slices.Concat(s.userKnownHosts, s.globalKnownHosts) {
		host.Files = append(host.Files, expandHome(file))
	}
	return host
}

// expandTokens fills in the % tokens that ssh -G leaves as they are.
func (s *settings) expandTokens(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	machine, _ := os.Hostname()
	shortMachine, _, _ := strings.Cut(machine, ".")
	return strings.NewReplacer(
		"%%", "%", "%h", s.hostname, "%p", strconv.Itoa(s.port), "%r", s.user, "%n", s.alias,
		"%k", cmp.Or(s.hostKeyAlias, s.alias), "%j", s.proxyJump, "%l", machine, "%L", shortMachine,
		"%u", localLogin().name, "%d", localLogin().home, "%i", strconv.Itoa(os.Getuid()),
	).Replace(text)
}

var bracedVariable = regexp.MustCompile(`\$\{\w+\}`)

func (s *settings) expandPath(path string) string {
	return bracedVariable.ReplaceAllStringFunc(expandHome(s.expandTokens(path)), os.ExpandEnv)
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
