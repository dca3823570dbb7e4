package keymgmt

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hosts"
	"github.com/fleet/fleet/keys"
)

const (
	meshFolder             = "fleet-mesh-v1"
	meshConfig     sshFile = meshFolder + "/config"
	meshKnownHosts sshFile = meshFolder + "/known_hosts"
	sshConfig      sshFile = "config"

	meshInclude = "Include ~/.ssh/" + meshFolder + "/config\n"
	// meshPrefix begins a member's id, which is also the comment of its key.
	meshPrefix = "fleet-mesh_"
)

// A member is a host as the others of a mesh know it.
type member struct {
	id                   string
	login, address, port string
	names                []string // that lead to it, besides its id
	key                  string   // "" if it has none yet
	hostKeys             []string
}

// name returns one by which the others reach m.
func (m *member) name() string {
	if len(m.names) > 0 {
		return m.names[0]
	}
	return m.id
}

// What one host says of itself goes into the others' ssh config, so it must be one plain word.
var (
	plainWord  = regexp.MustCompile(`^\w[\w.:@\\-]*$`)
	notInAlias = regexp.MustCompile(`[^a-z0-9.-]`)
)

func newMember(alias string, found hosts.Facts, checked ssh.PublicKey) (*member, error) {
	hostname := found.First("name")
	m := &member{login: found.First("login"), address: found.First("address"), port: cmp.Or(found.First("port"), "22")}
	// A tunnel arrives on an address that leads nowhere from another host.
	if ip, err := netip.ParseAddr(m.address); err != nil || !ip.IsGlobalUnicast() {
		m.address = hostname
	}
	for _, word := range []string{m.login, m.address, m.port} {
		if !plainWord.MatchString(word) {
			return nil, hint.With(fmt.Errorf("its login or address %q cannot go into an ssh config", word), "leave the host out with 'excluding'")
		}
	}
	m.id = meshPrefix + notInAlias.ReplaceAllString(strings.ToLower(m.login+"_"+m.address+"_"+m.port), "_")
	short, _, _ := strings.Cut(hostname, ".")
	for _, name := range []string{alias, hostname, short, m.address} {
		if plainWord.MatchString(name) && !strings.HasPrefix(name, "localhost") && !slices.Contains(m.names, name) {
			m.names = append(m.names, name)
		}
	}
	if own := publicKeys(found.All("key")); len(own) > 0 {
		m.key = own[0]
	}
	m.hostKeys = trustedHostKeys(publicKeys(found.All("hostkey")), checked)
	if len(m.hostKeys) == 0 {
		return nil, hint.With(errors.New("its host keys cannot be read"), "have /etc/ssh/ssh_host_*_key.pub made readable there")
	}
	return m, nil
}

// trustedHostKeys takes the keys that a host lists only if the one that the client has checked is among them.
func trustedHostKeys(listed []string, checked ssh.PublicKey) []string {
	if certificate, isCertificate := checked.(*ssh.Certificate); isCertificate {
		checked = certificate.Key
	}
	if checked == nil || slices.Contains(listed, keys.Text(checked)) {
		return listed
	}
	return []string{keys.Text(checked)}
}

func publicKeys(lines []string) (found []string) {
	for _, line := range lines {
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			found = append(found, keys.Text(key))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// addressClashes returns the indexes of the hosts that have another's address and not its host keys.
func addressClashes(hosts []*member) (indexes []int) {
	for i, host := range hosts {
		if host != nil && slices.ContainsFunc(hosts, func(other *member) bool {
			return other != nil && other.id == host.id && !slices.Equal(other.hostKeys, host.hostKeys)
		}) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// A mesh is its members, by id. Its methods add them to the text of a file,
// keep what an earlier mesh of other hosts put there, and give all hosts the same result.
type mesh []*member

func newMesh(hosts []*member) mesh {
	var m mesh
	byID := map[string]*member{}
	owners := map[string][]string{}
	for _, host := range hosts {
		if host == nil {
			continue
		}
		if byID[host.id] == nil {
			byID[host.id] = host
			m = append(m, host)
		}
		same := byID[host.id] // which two aliases may lead to
		for _, name := range host.names {
			if !slices.Contains(owners[name], host.id) {
				owners[name] = append(owners[name], host.id)
			}
			if !slices.Contains(same.names, name) {
				same.names = append(same.names, name)
			}
		}
	}
	for _, host := range m {
		host.names = slices.DeleteFunc(host.names, func(name string) bool { return len(owners[name]) > 1 })
	}
	slices.SortFunc(m, func(a, b *member) int { return strings.Compare(a.id, b.id) })
	return m
}

func (m mesh) has(id string) bool {
	_, found := slices.BinarySearchFunc(m, id, func(host *member, id string) int { return strings.Compare(host.id, id) })
	return found
}

func (m mesh) authorize(lines keys.Authorized) keys.Authorized {
	wanted := map[string]bool{}
	for _, host := range m {
		wanted[host.key] = true
	}
	listed := map[string]bool{"": true}
	lines = lines.Without(func(line keys.Line) bool {
		listed[line.Key] = true
		return m.has(line.Comment) && !wanted[line.Key] // the host has made another key since
	})
	for _, host := range m {
		if !listed[host.key] {
			listed[host.key] = true
			lines = lines.With(keys.Line{Key: host.key, Comment: host.id})
		}
	}
	return lines
}

func (m mesh) knownHosts(text string) string {
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		id, _, _ := strings.Cut(line, " ")
		return m.has(id)
	})
	for _, host := range m {
		for _, key := range host.hostKeys {
			lines = append(lines, host.id+" "+key+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// Naming one IdentityFile drops ssh's default ones, which other logins there may need.
const meshBlock = `Host %[1]s %[2]s
	HostName %[3]s
	Port %[4]s
	User %[5]s
	HostKeyAlias %[1]s
	UserKnownHostsFile ~/.ssh/` + string(meshKnownHosts) + `
	IdentityFile ~/.ssh/` + meshFolder + `/id
	IdentityFile ~/.ssh/id_rsa
	IdentityFile ~/.ssh/id_ecdsa
	IdentityFile ~/.ssh/id_ed25519

`

// config puts the members first, where they win over an earlier host of the same name.
func (m mesh) config(text string) string {
	var config strings.Builder
	for _, host := range m {
		fmt.Fprintf(&config, meshBlock, host.id, strings.Join(host.names, " "), host.address, host.port, host.login)
	}
	for block := range strings.SplitAfterSeq(text, "\n\n") {
		if words := strings.Fields(block); len(words) > 1 && !m.has(words[1]) {
			config.WriteString(block)
		}
	}
	return config.String()
}

// withMeshInclude puts the line first, since after a Host line it would be that host's alone.
func withMeshInclude(config string) string {
	if slices.Contains(slices.Collect(strings.Lines(config)), meshInclude) {
		return config
	}
	return meshInclude + config
}

func withoutMeshInclude(config string) string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(config)), func(line string) bool { return line == meshInclude }), "")
}
