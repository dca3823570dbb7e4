// Package dockersudo gets a login the right to use Docker, by way of sudo.
package dockersudo

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed survey.sh
	surveyScript string
	//go:embed shim.sh
	shim string
	//go:embed install.sh
	installScript string
)

// Connect returns conn with the right to use Docker. Scripts still run as the login, and what
// they leave running keeps the right. Where the login has it already, sudo is not used.
func Connect(ctx context.Context, sudo *remote.Sudo, conn *remote.Conn) (*remote.Conn, error) {
	output, err := conn.Run(ctx, sh.Script{Name: "sudo", Text: surveyScript, Vars: []sh.Var{sh.Flag("has_password", sudo.HasPassword())}})
	if err != nil {
		return nil, err
	}
	answers := strings.Split(string(output), "\n")
	if len(answers) < 3 {
		return nil, fmt.Errorf("the host does not tell who the login is: %q", output)
	}
	login, group, needed := answers[0], answers[1], answers[2]
	switch {
	case needed == "nothing":
		return conn, nil
	case needed == "docker":
		return withShim(ctx, conn)
	case group == "":
		return nil, hint.With(errors.New("the group of Docker's socket cannot be read"), "check that the host has stat, from coreutils")
	}
	elevated, err := sudo.WithGroup(ctx, conn, group)
	if errors.Is(err, remote.ErrSudoForbidden) {
		return nil, hint.With(fmt.Errorf("sudo does not let %s run what fleet needs for Docker", login),
			"ask for the docker group, or for sudo on every command; a rule for docker alone helps only with NOPASSWD")
	}
	return elevated, err
}

// withShim puts a docker on the PATH that calls sudo, for a host whose sudoers allow only that program.
func withShim(ctx context.Context, conn *remote.Conn) (*remote.Conn, error) {
	version := fmt.Sprintf("%.6x", sha256.Sum256([]byte(shim)))
	vars := []sh.Var{{Name: "version", Value: version}, {Name: "shim", Value: shim}}
	dir, err := conn.Run(ctx, sh.Script{Name: "sudo", Text: installScript, Vars: vars})
	if err != nil {
		return nil, err
	}
	conn.Logf("sudo runs only docker")
	return conn.WithPath(string(dir)), nil
}
