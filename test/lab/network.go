package lab

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
)

const clientAddr = "10.77.0.1"

// address is that of the nth host. The client has no route to 10.78, where hosts behind a bastion are.
func address(n int, behindBastion bool) string {
	network := 77
	if behindBastion {
		network = 78
	}
	return fmt.Sprintf("10.%d.%d.%d", network, 1+n/250, 1+n%250)
}

func ip(commands ...string) error {
	cmd := exec.Command(systemProgram("ip"), "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if _, err := output(cmd); err != nil {
		return fmt.Errorf("ip %s: %w", strings.Join(commands, "; "), err)
	}
	return nil
}

func startNetwork() error {
	// A bridge without an address of its own takes one from its ports, and changes it as hosts come and go.
	err := ip("link set lo up", "link add lab0 address 02:00:00:00:00:01 type bridge", "addr add "+clientAddr+"/16 dev lab0",
		"link set lab0 up")
	if err != nil {
		return err
	}
	socket, err := net.ListenPacket("udp4", clientAddr+":53")
	if err != nil {
		return err
	}
	go serveNames(socket)
	return nil
}

func writeNetworkFiles(files *tree, name, addr string) {
	files.write("/etc/hostname", name+"\n", 0o644, 0)
	files.write("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n"+addr+" "+name+"\n", 0o644, 0)
	files.write("/etc/resolv.conf", "nameserver "+clientAddr+"\n", 0o644, 0)
	files.write("/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n", 0o644, 0)
	files.write("/etc/ssh/ssh_config", "", 0o644, 0)
	files.remove("/etc/ssh/ssh_known_hosts", "/etc/ssh/sshrc")
}

// addresses maps the name of each booted host to its net.IP.
var addresses sync.Map

// serveNames is the lab's DNS. /etc/hosts would not do, because Go caches it for seconds and would miss new hosts.
func serveNames(socket net.PacketConn) {
	query := make([]byte, 1500)
	for {
		size, from, err := socket.ReadFrom(query)
		if err != nil {
			return
		}
		if reply := answer(query[:size]); reply != nil {
			_, _ = socket.WriteTo(reply, from)
		}
	}
}

func answer(query []byte) []byte {
	const headerSize, typeA, noSuchName = 12, 1, 3
	var labels []string
	at := headerSize
	for at < len(query) && query[at] != 0 {
		end := at + 1 + int(query[at])
		labels = append(labels, string(query[at+1:min(end, len(query))]))
		at = end
	}
	if at+5 > len(query) {
		return nil
	}
	reply := append([]byte{query[0], query[1], 0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[headerSize:at+5]...)
	addr, found := addresses.Load(strings.ToLower(strings.Join(labels, ".")))
	if !found {
		reply[3] |= noSuchName
	} else if binary.BigEndian.Uint16(query[at+1:]) == typeA {
		reply[7] = 1 // one answer: the question's name, type A, class IN, not to be cached, four bytes
		reply = append(reply, 0xc0, headerSize, 0, typeA, 0, 1, 0, 0, 0, 0, 0, 4)
		reply = append(reply, addr.(net.IP).To4()...)
	}
	return reply
}

func (h *Host) port() string { return fmt.Sprint("host", h.number) }

// plugIn joins the host to the bridge.
func (h *Host) plugIn() error {
	err := ip(fmt.Sprintf("link add %s type veth peer name eth0 netns %d", h.port(), h.init.Process.Pid),
		"link set "+h.port()+" master lab0 up")
	if err != nil || h.spec.Behind == nil {
		return err
	}
	// A bastion may be behind another, out of reach of the DNS.
	bastion := h.spec.Behind
	bastion.lock.Lock()
	defer bastion.lock.Unlock()
	known, err := os.ReadFile(bastion.Path("/etc/hosts"))
	files := tree{root: bastion.root, err: err}
	files.write("/etc/hosts", h.Addr+" "+h.Name+"\n"+string(known), 0o644, 0)
	if files.err != nil {
		return files.err
	}
	_, err = bastion.run("root", "ip route add "+h.Addr+" dev eth0")
	return err
}

// route is what the host can reach.
func (h *Host) route() string {
	if h.spec.Behind != nil {
		return h.spec.Behind.Addr
	}
	return "10.77.0.0/16"
}

// Cut silently drops all packets to and from the host.
func (h *Host) Cut(t T) {
	t.Helper()
	if !h.cut.Swap(true) {
		h.Run(t, "root", "iptables -w -I INPUT -i eth0 -j DROP && iptables -w -I OUTPUT -o eth0 -j DROP")
	}
}

// Mend undoes Cut.
func (h *Host) Mend(t T) {
	t.Helper()
	if h.cut.Swap(false) {
		h.Run(t, "root", "iptables -w -D INPUT -i eth0 -j DROP && iptables -w -D OUTPUT -o eth0 -j DROP")
	}
}
