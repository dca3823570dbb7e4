package remote

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
)

var (
	//go:embed sudo_survey.sh
	sudoSurveyScript string
	//go:embed sudo_docker.sh
	dockerStandIn string
	//go:embed sudo_docker_install.sh
	installStandInScript string
)

// A Sudo makes connections whose scripts run through sudo. It asks for a login's
// password once, and only if a host wants it. One host tries it first; if that
// refuses it, no other gets it. A Sudo is safe for concurrent use.
type Sudo struct {
	dialer    *Dialer
	given     string
	passwords shared[string, sudoPassword] // by login
	refusals  shared[Target, firstError]
}

// Sudo returns a Sudo for the Dialer's connections. With a password of "", the Prompter is asked.
func (d *Dialer) Sudo(password string) *Sudo { return &Sudo{dialer: d, given: password} }

// AsRoot returns c with its scripts, commands and files those of root. Closing either closes both.
func (s *Sudo) AsRoot(ctx context.Context, c *Conn) (*Conn, error) { return s.elevate(ctx, c, false) }

// ForDocker returns c with the right to use Docker. Scripts still run as the
// login, in its environment, and what they leave running keeps the right.
// Where the login has it already, sudo is not used. Closing either closes both.
func (s *Sudo) ForDocker(ctx context.Context, c *Conn) (*Conn, error) { return s.elevate(ctx, c, true) }

func (s *Sudo) canGetPassword() bool { return s.given != "" || s.dialer.user != nil }

func (s *Sudo) elevate(ctx context.Context, c *Conn, forDocker bool) (*Conn, error) {
	said, err := c.Run(ctx, Script{Name: "sudo", Text: sudoSurveyScript, Vars: []Var{sh.Flag("for_docker", forDocker), sh.Flag("has_password", s.canGetPassword())}})
	if err != nil {
		return nil, err
	}
	answers := strings.Split(string(said), "\n")
	if len(answers) < 3 {
		return nil, fmt.Errorf("the host does not tell who the login is: %q", said)
	}
	login, group, needed := answers[0], answers[1], answers[2]
	switch needed {
	case "nothing":
		return c, nil
	case "docker":
		return s.withDockerAlone(ctx, c)
	}
	e := &elevation{sudo: s, login: c, loginName: login, toRoot: !forDocker}
	if forDocker {
		if e.group = group; group == "" {
			return nil, hint.With(errors.New("the group of Docker's socket cannot be read"), "check that the host has stat, from coreutils")
		}
	}
	if err = e.try(ctx); errors.Is(err, errPasswordWanted) {
		err = s.passwords.get(login).prove(ctx, e)
	}
	if err != nil {
		return nil, err
	}
	return &Conn{target: c.target, transport: c.transport, watchdog: c.watchdog, logf: c.logf, elevation: e}, nil
}

func (s *Sudo) withDockerAlone(ctx context.Context, c *Conn) (*Conn, error) {
	version := fmt.Sprintf("%.6x", sha256.Sum256([]byte(dockerStandIn)))
	dir, err := c.Run(ctx, Script{Name: "sudo", Text: installStandInScript, Vars: []Var{{Name: "version", Value: version}, {Name: "stand_in", Value: dockerStandIn}}})
	if err != nil {
		return nil, err
	}
	c.logf("%s: sudo runs only docker", c.target.Name)
	return &Conn{target: c.target, transport: c.transport, watchdog: c.watchdog, logf: c.logf, preamble: "PATH=" + sh.Quote(string(dir)) + ":$PATH\n"}, nil
}

// A sudoPassword is one login's. Its fields belong to whoever has the turn.
type sudoPassword struct {
	turn   turnstile
	text   string
	proven bool
	dead   error // why it is not to be sent or asked for
}

// prove gives e the password, and checks that its host takes it.
func (p *sudoPassword) prove(ctx context.Context, e *elevation) error {
	leave, err := p.turn.enterAlone(ctx)
	if err != nil {
		return err
	}
	defer leave()
	if p.text == "" && p.dead == nil {
		p.text, p.dead = e.sudo.ask(ctx, e.loginName)
	}
	if p.dead != nil {
		return p.dead
	}
	if e.password = p.text; p.proven {
		leave()
		return e.try(ctx)
	}
	err = e.try(ctx)
	if p.proven = err == nil; errors.Is(err, errPasswordRefused) {
		first := e.login.target.Name
		p.dead = hint.With(fmt.Errorf("the sudo password was not tried here, because %s refused it", first),
			"run the command again; if %s has a password of its own, exclude it", first)
	}
	return err
}

func (s *Sudo) ask(ctx context.Context, login string) (password string, err error) {
	switch password = s.given; {
	case !s.canGetPassword():
		return "", hint.With(errors.New("sudo wants a password, and there is no terminal to ask on"), "put it in FLEET_SUDO_PASSWORD")
	case password == "":
		if password, err = s.dialer.user.secret(ctx, "sudo password for "+login+":"); err != nil {
			return "", err
		}
	}
	// sudo would take a second line as a second try.
	if password = strings.TrimRight(password, "\r\n"); password == "" || strings.ContainsAny(password, "\r\n") {
		return "", hint.With(errors.New("sudo wants a password"), "run the command again, and give it on one line")
	}
	return password, nil
}
