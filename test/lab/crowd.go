package lab

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

var crowdsStarted atomic.Int32

// A Crowd is more hosts than could have an sshd each. They are SSH servers in this process, with an address and a key
// of their own. Each script runs once, as alice on a real host, and they all repeat what it printed there.
type Crowd struct {
	Prefix    string // the hosts are named Prefix1, Prefix2 and so on
	SSHConfig string // for -F; it names a known_hosts with hashed names

	Commands atomic.Int32 // how many were run
	Waiting  atomic.Int32 // open connections to silent or hung hosts

	model     *Host
	listeners []net.Listener
	silent    atomic.Pointer[func(number int) bool]
	hung      atomic.Pointer[func(number int) bool]
	answers   sync.Map // of scripts, to a func() ([]byte, error)
}

// StartCrowd starts count hosts that answer as model does.
func StartCrowd(t T, model *Host, count int) *Crowd {
	t.Helper()
	id := int(crowdsStarted.Add(1))
	dir := fmt.Sprint(tempDir, "/crowd", id)
	c := &Crowd{Prefix: fmt.Sprintf("crowd%d-", id), SSHConfig: dir + "/config", model: model}
	c.Silence(func(int) bool { return false })
	c.Hang(func(int) bool { return false })
	var known bytes.Buffer
	for number := 1; number <= count; number++ {
		name, addr := fmt.Sprint(c.Prefix, number), net.IPv4(127, byte(id), byte(number>>8), byte(number))
		_, private, err := ed25519.GenerateKey(nil)
		must(t, err)
		key, err := ssh.NewSignerFromKey(private)
		must(t, err)
		listener, err := net.Listen("tcp", addr.String()+":22")
		must(t, err)
		c.listeners = append(c.listeners, listener)
		addresses.Store(name, addr)
		fmt.Fprintf(&known, "%s %s", knownhosts.HashHostname(name), ssh.MarshalAuthorizedKey(key.PublicKey()))
		go c.listen(listener, number, key)
	}
	must(t, os.Mkdir(dir, 0o755))
	must(t, os.WriteFile(dir+"/known_hosts", known.Bytes(), 0o644))
	must(t, os.WriteFile(c.SSHConfig, fmt.Appendf(nil, "Host %s*\n  UserKnownHostsFile %s/known_hosts\n", c.Prefix, dir), 0o644))
	return c
}

// First is the set of the first count hosts, as fleet takes it.
func (c *Crowd) First(count int) string { return fmt.Sprintf("%s[1-%d]", c.Prefix, count) }

// Silence makes the chosen hosts take connections and never speak.
func (c *Crowd) Silence(chosen func(number int) bool) { c.silent.Store(&chosen) }

// Hang makes the chosen hosts let people in, and never open a session.
func (c *Crowd) Hang(chosen func(number int) bool) { c.hung.Store(&chosen) }

// Close ends the hosts.
func (c *Crowd) Close() (err error) {
	for _, listener := range c.listeners {
		err = errors.Join(err, listener.Close())
	}
	return err
}

func (c *Crowd) listen(listener net.Listener, number int, key ssh.Signer) {
	config := &ssh.ServerConfig{PublicKeyCallback: func(meta ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if string(ssh.MarshalAuthorizedKey(offered)) != clientKeys[meta.User()] {
			return nil, errors.New("that is not the login's key")
		}
		return nil, nil
	}}
	config.KeyExchanges = []string{ssh.KeyExchangeCurve25519} // as with an sshd before 9.9
	config.AddHostKey(key)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			if !(*c.silent.Load())(number) {
				c.serve(conn, config, (*c.hung.Load())(number))
				return
			}
			c.Waiting.Add(1)
			defer c.Waiting.Add(-1)
			_, _ = io.Copy(io.Discard, conn)
		}()
	}
}

func (c *Crowd) serve(conn net.Conn, config *ssh.ServerConfig, hangs bool) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	if hangs {
		c.Waiting.Add(1)
		defer c.Waiting.Add(-1)
	}
	for wanted := range channels {
		if hangs {
			continue
		}
		channel, requests, err := wanted.Accept()
		if err != nil {
			return
		}
		go c.answer(channel, requests)
	}
}

func (c *Crowd) answer(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	var command struct{ Line string }
	request := <-requests
	if request == nil || request.Type != "exec" || ssh.Unmarshal(request.Payload, &command) != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	stdin := bufio.NewReader(channel)
	if strings.Contains(command.Line, "read -r _line") { // a spare shell, which gets its command line on stdin
		line, err := stdin.ReadString('\n')
		if err != nil {
			return
		}
		command.Line = "/bin/sh -c '" + strings.TrimSpace(line) + "'"
	}
	c.Commands.Add(1)
	var status struct{ Code uint32 }
	if err := c.replay(stdin, channel, command.Line); err != nil {
		_, _ = fmt.Fprintln(channel.Stderr(), err)
		status.Code = 1
	}
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(status))
}

// fleet's command line reads a script of a given size from stdin, which first prints a random marker.
var (
	scriptSize   = regexp.MustCompile(`head -c (\d+)`)
	scriptMarker = regexp.MustCompile(`fleet-[A-Z2-7]{26}`)
)

func (c *Crowd) replay(stdin io.Reader, stdout io.Writer, line string) error {
	found := scriptSize.FindStringSubmatch(line)
	if found == nil {
		return fmt.Errorf("%q is not a command of fleet's", line)
	}
	size, _ := strconv.Atoi(found[1])
	script := make([]byte, size)
	if _, err := io.ReadFull(stdin, script); err != nil {
		return err
	}
	marker := scriptMarker.Find(script)
	blank := bytes.Repeat([]byte("x"), len(marker))
	script = bytes.ReplaceAll(script, marker, blank)
	answer, _ := c.answers.LoadOrStore(string(script), sync.OnceValues(func() ([]byte, error) { return c.record(line, script) }))
	printed, err := answer.(func() ([]byte, error))()
	if err == nil {
		_, err = stdout.Write(bytes.Replace(printed, blank, marker, 1))
	}
	return err
}

func (c *Crowd) record(line string, script []byte) ([]byte, error) {
	cmd := c.model.Command("alice", "exec setsid --wait "+line)
	stdin, err := cmd.StdinPipe() // stays open, or the script would take its client for gone
	if err != nil {
		return nil, err
	}
	go func() { _, _ = stdin.Write(script) }()
	return cmd.Output()
}
