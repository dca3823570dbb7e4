//go:build linux

package sshconfig

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleet/fleet/test/lab"
)

func TestMain(m *testing.M) {
	// No fuzz target needs hosts, and a worker would lose its pipes on the way into the lab.
	flag.Parse()
	if flag.Lookup("test.fuzz").Value.String() != "" {
		os.Exit(m.Run())
	}
	lab.Main(m)
}

// A configured is a Resolver with an ssh config of its own, whose calls of ssh are counted.
type configured struct {
	*Resolver
	t   *testing.T
	dir string
}

// withConfig writes files, given as names and texts in turn. The first is the config, and $DIR is their folder.
func withConfig(t *testing.T, options Options, files ...string) *configured {
	lab.Require(t)
	c := &configured{t: t, dir: t.TempDir()}
	for i := 0; i < len(files); i += 2 {
		c.write(files[i], files[i+1])
	}
	options.ConfigFile = filepath.Join(c.dir, files[0])
	options.Warn = t.Logf
	c.Resolver = NewResolver(options)
	c.write("ssh", "#!/bin/sh\nprintf . >>$DIR/calls\nexec "+c.Program+` "$@"`)
	c.Program = c.dir + "/ssh"
	return c
}

func (c *configured) write(name, text string) {
	syscall.ForkLock.RLock() // a child that held a script open would make it "text file busy"
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(filepath.Join(c.dir, name), []byte(strings.ReplaceAll(text, "$DIR", c.dir)+"\n"), 0o700); err != nil {
		c.t.Fatal(err)
	}
}

func (c *configured) calls() int {
	marks, _ := os.ReadFile(c.dir + "/calls")
	return len(marks)
}

func (c *configured) settingsOf(r *Resolver, host string) *Settings {
	c.t.Helper()
	wanted, err := ParseDestination(host)
	if err != nil {
		c.t.Fatal(err)
	}
	s, err := r.Resolve(c.t.Context(), wanted)
	if err != nil {
		c.t.Fatal(err)
	}
	return s
}

// mustAgreeWithSSH compares each host's settings with those from a Resolver that knows no other host.
func (c *configured) mustAgreeWithSSH(hosts ...string) {
	c.t.Helper()
	for _, host := range hosts {
		if c.cache.classes != nil {
			c.cache.indexed = time.Now().Add(time.Hour) // so that a slow machine changes no count
		}
		alone := NewResolver(c.options)
		got, want := c.settingsOf(c.Resolver, host), c.settingsOf(alone, host)
		if !reflect.DeepEqual(got, want) {
			config, _ := os.ReadFile(c.options.ConfigFile)
			c.t.Errorf("%s:\n got %+v\nwant %+v\nfrom this config:\n%s", host, got, want, config)
		}
	}
}

func TestHostsWithTheSameLinesShareAnAnswerOfSSH(t *testing.T) {
	t.Parallel()
	const twoPairs = "Host gpu1 gpu2\n HostName a\n IdentityAgent /%h\nHost gpu3 gpu4\n HostName b\n IdentityAgent /%h"
	eachItsOwn := ""
	for i := 1; i <= 4; i++ {
		eachItsOwn += fmt.Sprintf("Host gpu%d\n HostName 10.0.0.%[1]d\n User ann\n", i)
	}
	for name, c := range map[string]struct {
		config, last string
		calls        int
	}{
		"no lines":                    {config: "", calls: 2},
		"a block for each":            {config: eachItsOwn, calls: 2},
		"tokens that fleet fills":     {config: "HostName %h.lab\nIdentityFile ~/%h\nProxyCommand nc %h %p", calls: 2},
		"a hashed ControlPath":        {config: "ControlPath ~/.ssh/%C\nProxyJump gate", calls: 2},
		"a plain ControlPath":         {config: `ControlPath "/tmp/%r@%n:%p%%C"`, calls: 2},
		"a final pass":                {config: "Match final all\n Port 7", calls: 2},
		"a block for the last":        {config: "Host=gpu4\n Port 7", calls: 3},
		"a negated pattern":           {config: "Host * !gpu4\n Port 7", calls: 3},
		"an Include":                  {config: "Include $DIR/*.conf", calls: 3},
		"Match on the HostName":       {config: eachItsOwn + "Match host 10.0.0.4\n Port 7", calls: 3},
		"Host in a final pass":        {config: "HostName %h.lab\nHost gpu4.lab\n Port 7\nMatch final all", calls: 3},
		"a login of its own":          {config: "Match user bob\n Port 7", last: "bob@gpu4", calls: 3},
		"capitals":                    {last: "GPU4", calls: 3},
		"an address that ssh mends":   {last: "0x7f.1", calls: 3},
		"tokens that ssh fills":       {config: "UserKnownHostsFile /tmp/%h", calls: 4},
		"a token, and one HostName":   {config: twoPairs, calls: 4},
		"Match exec":                  {config: "Match exec \"test %h = gpu4\"\n Port 7", calls: 4},
		"Match exec with no quotes":   {config: "Match EXEC=$DIR/%h\n Port 7", calls: 4},
		"CRLF and tabs":               {config: "\tHOST\tgpu4\r\n\tPort 7\r", calls: 3},
		"a pattern in capitals":       {config: "Host gpu1 gpu2 gpu3\n Port 7\nHost GPU4\n Port 7", calls: 3},
		"a space that is none to ssh": {config: "Host gpu1 gpu2 gpu3\n Port 7\nHost gpu4\u00a0\n Port 7", calls: 4},
		"quoted patterns":             {config: "Host \"gpu4\"\n Port 7", calls: 4},
		"canonical names":             {config: "CanonicalizeHostname yes\nCanonicalDomains lab", calls: 4},
	} {
		t.Run(name, func(t *testing.T) {
			d := withConfig(t, Options{}, "config", c.config, "more.conf", "Host gpu4\n Port 7", "gpu4", "#!/bin/sh")
			d.mustAgreeWithSSH("gpu1", "gpu2", "gpu3", cmp.Or(c.last, "gpu4"))
			if d.calls() != c.calls {
				t.Errorf("ssh was asked %d times; want %d", d.calls(), c.calls)
			}
		})
	}
}

func TestACanonicalNameIsNotGuessed(t *testing.T) {
	t.Parallel()
	lab.Start(t, lab.HostSpec{Name: "canon3.lab"})
	d := withConfig(t, Options{}, "config", "CanonicalizeHostname yes\nCanonicalDomains lab")
	d.mustAgreeWithSSH("canon1", "canon2", "canon3")
	if got := d.settingsOf(d.Resolver, "canon3").Hostname; got != "canon3.lab" {
		t.Errorf("canon3 leads to %s", got)
	}
}

func TestTheDefaultLoginIsSharedToo(t *testing.T) {
	t.Parallel()
	d := withConfig(t, Options{DefaultUser: "ann"}, "config", "Host gpu4\n User bob")
	d.mustAgreeWithSSH("gpu1", "gpu2")
	before := d.calls()
	d.mustAgreeWithSSH("gpu3")
	if d.calls() != before {
		t.Errorf("ssh was asked about gpu3")
	}
	d.mustAgreeWithSSH("gpu4")
}

func TestAnEditedConfigIsReadAgain(t *testing.T) {
	t.Parallel()
	d := withConfig(t, Options{}, "config", "Include $DIR/*.conf", "a.conf", "Port 1")
	d.mustAgreeWithSSH("gpu1", "gpu2", "gpu3")
	d.write("a.conf", "Port 22022")
	d.mustAgreeWithSSH("gpu4", "gpu5", "gpu6")
	d.write("config", "User ann\nInclude $DIR/*.conf")
	d.mustAgreeWithSSH("gpu7", "gpu8", "gpu9")

	d.write("0.conf", "Port 3")
	d.cache.indexed = time.Now().Add(-indexLife)
	if port := d.settingsOf(d.Resolver, "gpu10").Port; port != 3 {
		t.Errorf("a new file of an Include is not seen: the port is %d", port)
	}
}

func TestRandomConfigsMeanWhatTheyDoToSSH(t *testing.T) {
	t.Parallel()
	lines := []string{
		"Host *", "Host gpu?", "Host gpu5", "Host gpu4 gpu6", "Host * !gpu6", "Host *.lab", "Host gpu3 # gpu5", "Host 10.*",
		"Match all", "Match final all", "Match host gpu5,*6.lab", "Match !originalhost gpu4", "Match user ann host GPU6",
		"HostName %h.lab", "HostName gpu5", "HostName 10.0.0.1", "User ann", "Port 7", "Port 8", "HostKeyAlias one",
		"ProxyJump gate", "ControlPath /%C", "ControlPath /%h-%k", "ControlPath none", "IdentityFile /%h", "IdentityAgent /%n",
	}
	random := rand.New(rand.NewPCG(7, 1))
	text := func() (picked []string) {
		for range 5 {
			picked = append(picked, lines[random.IntN(len(lines))])
		}
		return picked
	}
	for range 8 {
		config := slices.Concat(text(), []string{"Include $DIR/more"}, text())
		withConfig(t, Options{}, "config", strings.Join(config, "\n"), "more", strings.Join(text(), "\n")).
			mustAgreeWithSSH("gpu1", "gpu2", "gpu3", "gpu4", "gpu5", "gpu6")
	}
}

func TestALateAnswerOfSSHIsReadWhole(t *testing.T) {
	t.Parallel()
	d := withConfig(t, Options{}, "config", "HostName elsewhere")
	// To fleet this is what a busy machine looks like: ssh has ended, and its words are yet to be read.
	d.write("ssh", "#!/bin/sh\n(sleep 0.5; ssh \"$@\") &")
	if got := d.settingsOf(d.Resolver, "gpu1").Hostname; got != "elsewhere" {
		t.Errorf("gpu1 leads to %s", got)
	}
}
