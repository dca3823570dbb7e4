package dotenv

import "regexp"

// A Host holds the variables of a login on one host.
// The nil Host stands for any, and serves to check a project before a host is touched.
type Host map[string]string

// hostVariable matches the variables that describe a machine or steer Docker.
// The caller's values would be wrong on a host, so they are never passed on.
var hostVariable = regexp.MustCompile(`^(HOME|PWD|OLDPWD|USER|LOGNAME|UID|GID|SHELL|PATH|LD_LIBRARY_PATH|TMPDIR|` +
	`HOSTNAME|DISPLAY|XAUTHORITY|CUDA_VISIBLE_DEVICES|NVIDIA_VISIBLE_DEVICES|LC_ALL|IFS|(SSH|XDG|COMPOSE|BUILDX|BUILDKIT)_.*|` +
	`DOCKER_(HOST|CONTEXT|CONFIG|BUILDKIT|API_VERSION|CERT_PATH|TLS.*))$`)

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// IsPortable reports whether a variable can be exported on a host without changing how Docker is called.
func IsPortable(name string) bool {
	return identifier.MatchString(name) && !hostVariable.MatchString(name)
}

// lookup returns a variable of h. Of the nil Host it is a guess that is good enough to find the project's own paths.
func (h Host) lookup(name string) (string, bool) {
	if h == nil {
		h = Host{"PWD": ".", "HOME": "~"}
	}
	value, set := h[name]
	return value, set
}
