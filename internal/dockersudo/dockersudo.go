// Package dockersudo gets a login the right to use Docker, by way of sudo.
package dockersudo

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/internal/transfer"
	"github.com/fleet/fleet/remote"
)

var (
	//go:embed survey.sh
	surveyScript string
	//go:embed shim.sh
	shim string
)

// Connect returns conn with the right to use Docker. Scripts still run as the login, and what
// they leave running keeps the right. Where the login has it already, sudo is not used.
func Connect(ctx context.Context, sudo *remote.Sudo, conn *remote.Conn) (*remote.Conn, error) {
	output, err := conn.Run(ctx, sh.Script{Name: "sudo", Text: surveyScript})
	if err != nil {
		return nil, err
	}
	answers := strings.Split(string(output), "\n")
	if len(answers) < 4 {
		return nil, fmt.Errorf("the host does not tell who the login is: %q", output)
	}
	login, cache, group := answers[0], answers[1], answers[2]
	if answers[3] != "denied" {
		return conn, nil
	}
	onlyDocker, err := allowsOnlyDocker(ctx, conn, sudo.HasPassword())
	switch {
	case err != nil:
		return nil, err
	case onlyDocker:
		return withShim(ctx, conn, cache)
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

var dockerRule = regexp.MustCompile(`NOPASSWD:.*docker`)

// allowsOnlyDocker reports whether sudo runs docker with no password, and not the setpriv that would add Docker's group.
func allowsOnlyDocker(ctx context.Context, conn *remote.Conn, hasPassword bool) (bool, error) {
	rules, err := conn.Run(ctx, sh.Script{Name: "sudo", Text: "sudo -n -l || :"})
	if err != nil || !dockerRule.Match(rules) {
		return false, err
	}
	trial := "sudo -n -l setpriv"
	if !hasPassword {
		trial += " && sudo -n setpriv --version"
	}
	_, err = conn.Run(ctx, sh.Script{Name: "sudo", Text: trial})
	if _, refused := errors.AsType[*remote.ExitError](err); refused {
		return true, nil
	}
	return false, err
}

// withShim puts a docker on the PATH that calls sudo, for a host whose sudoers allow only that program.
func withShim(ctx context.Context, conn *remote.Conn, cache string) (*remote.Conn, error) {
	dir := path.Join(cache, "fleet", fmt.Sprintf("sudo-docker-%.6x", sha256.Sum256([]byte(shim))))
	_, err := conn.Run(ctx, sh.Script{Name: "sudo", Text: `[ -x "$1/docker" ] && [ -x "$1/docker-compose" ]`, Args: []string{dir}})
	if _, isMissing := errors.AsType[*remote.ExitError](err); isMissing {
		files := []transfer.File{transfer.NewFile("docker", 0o700, []byte(shim)), transfer.NewFile("docker-compose", 0o700, []byte(shim))}
		_, err = transfer.Put{To: dir + "/", Files: files}.Run(ctx, conn)
	}
	if err != nil {
		return nil, err
	}
	conn.Logf("sudo runs only docker")
	return conn.WithPath(dir), nil
}
