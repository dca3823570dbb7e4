package docker

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/sh"
	"github.com/fleet/fleet/remote"
)

//go:embed login.sh
var loginScript string

// ErrLoginRefused says that a registry answered, and did not take the user and password.
var ErrLoginRefused = errors.New("the registry refused the user and password")

var loginRefusal = regexp.MustCompile(`(?i)unauthorized|incorrect username|access denied|status: 40[13]|denied: denied`)

// Login runs docker login, and reports whether Docker keeps the password in a file, unencrypted.
func Login(ctx context.Context, conn *remote.Conn, registry, user, password string) (unencrypted bool, err error) {
	output, err := conn.Run(ctx, sh.Script{Name: "docker login", Text: loginScript, Vars: []sh.Var{
		{Name: "registry", Value: registry}, {Name: "user", Value: user}, {Name: "password", Value: password},
	}})
	exit, failed := errors.AsType[*remote.ExitError](err)
	switch {
	case !failed:
		return strings.Contains(string(output), "unencrypted"), err
	case loginRefusal.MatchString(exit.Stderr):
		return false, hint.With(fmt.Errorf("%w\n%w", ErrLoginRefused, err), "check both; many registries want an access token as the password")
	case strings.Contains(exit.Stderr, "ermission denied"):
		return false, hint.With(err, "pass --sudo, or have the login added to the docker group")
	}
	return false, hint.With(err, "check the registry's name, and that 'docker login' works on the host")
}
