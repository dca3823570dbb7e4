package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/atomicfile"
	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/userdir"
)

// tokenPrefix has the version of the token's form.
const tokenPrefix = "fleet1-"

var wellFormedToken = regexp.MustCompile("^" + tokenPrefix + "[A-Z2-7]{26,}$")

// loadToken makes the user's token at its first use. It lasts, so that a wall's page and Prometheus outlive a restart.
func loadToken() (token, file string, err error) {
	file, err = userdir.Path("web-token")
	if err != nil {
		return "", "", hint.Usage(fmt.Errorf("there is no folder for the token: %w", err), "set HOME or XDG_CONFIG_HOME")
	}
	text, err := os.ReadFile(file)
	token = strings.TrimSpace(string(text))
	if errors.Is(err, fs.ErrNotExist) {
		token = tokenPrefix + rand.Text()
		err = atomicfile.Write(file, 0o600, func(w io.Writer) error {
			_, err := io.WriteString(w, token+"\n")
			return err
		})
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot keep the token: %w", err)
	}
	if !wellFormedToken.MatchString(token) {
		return "", "", hint.Usage(fmt.Errorf("%s does not hold a token that fleet made", file), "remove it, and fleet makes a new one")
	}
	return token, file, nil
}
