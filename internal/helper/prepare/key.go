//go:build linux

package prepare

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/helper/protocol"
	"github.com/fleet/fleet/internal/helper/runtime/docker"
	"github.com/fleet/fleet/internal/helper/stage"
)

// An sshKey is the text of one of the login's keys. Both parts are "" if there is none.
type sshKey struct{ private, public string }

// readKey fails only for a key that is named.
func readKey(ctx context.Context, named string) (sshKey, error) {
	home := os.Getenv("HOME")
	var candidates []string
	switch {
	case named == "":
		candidates = []string{path.Join(home, ".ssh/id_rsa"), path.Join(home, ".ssh/id_ed25519")}
	case path.IsAbs(named):
		candidates = []string{named}
	case strings.Contains(named, "/"):
		candidates = []string{path.Join(home, strings.TrimPrefix(named, "~/"))}
	default:
		candidates = []string{path.Join(home, ".ssh", named)}
	}
	for _, file := range candidates {
		private, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		public, err := os.ReadFile(file + ".pub")
		if err != nil {
			public, _ = exec.CommandContext(ctx, "ssh-keygen", "-y", "-P", "", "-f", file).Output() // a locked key has none to give
		}
		return sshKey{strings.TrimRight(string(private), "\n"), strings.TrimRight(string(public), "\n")}, nil
	}
	if named != "" {
		return sshKey{}, fmt.Errorf("there is no key %s on the host; build_ssh_key in fleet.toml names it", candidates[0])
	}
	return sshKey{}, nil
}

// buildWithKey names the image only once it is seen not to hold the key. Until then it is
// dangling, and so is pruned if this is cut short.
func (b *builder) buildWithKey(ctx context.Context, key sshKey, order protocol.PrivateKey) error {
	defer removeStages(context.WithoutCancel(ctx), order.Label)
	idFile := path.Join(b.stage.Dir, "image-id")
	cmd := b.dockerBuild(ctx, "--iidfile", idFile, "--file", "-")
	cmd.Env = append(cmd.Env, protocol.PrivateKeyArgument+"="+key.private, "DOCKER_BUILDKIT=0")
	cmd.Stdin = strings.NewReader(string(order.Dockerfile) + "\n")
	if err := b.follow(cmd); err != nil {
		return err
	}
	id, err := os.ReadFile(idFile)
	if err != nil {
		return err
	}
	image := strings.TrimSpace(string(id))

	search := newKeySearch(key)
	if len(search.secrets) > 0 {
		err = b.writeImports(ctx, search, image, order.Label)
	}
	if search.found {
		b.built.KeyInImage = true
		return errKeyFound
	}
	if err != nil {
		return fmt.Errorf("the image could not be searched for the host's private ssh key, and was removed: %w", err)
	}
	_, err = docker.Call(ctx, "tag", image, order.Image)
	return err
}

// removeStages leaves what it cannot remove to the end of the stage.
func removeStages(ctx context.Context, label string) {
	ids, _ := docker.Call(ctx, "image", "ls", "-q", "--filter", "dangling=true", "--filter", "label="+label)
	if ids != "" {
		_, _ = docker.Call(ctx, append([]string{"rmi"}, strings.Fields(ids)...)...)
	}
}

var copyStep = regexp.MustCompile(`(?m)^(sha256:[0-9a-f]*) .*#\(nop\) COPY .*:[0-9a-f]{64} in (.*[^ \n]) *$`)

// writeImports writes all that can have come into an image from another stage: its settings, its history, and
// what each COPY left, though a later step may have deleted it. Reading the whole image would take minutes.
func (b *builder) writeImports(ctx context.Context, to io.Writer, image, label string) error {
	settings, err := docker.Call(ctx, "image", "inspect", image)
	if err != nil {
		return err
	}
	history, err := docker.Call(ctx, "history", "--no-trunc", "--format", "{{.ID}} {{.CreatedBy}}", image)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(to, settings+"\n"+history+"\n"); err != nil {
		return err
	}
	for step := range strings.Lines(history) {
		if strings.HasPrefix(step, "<missing> ") && strings.Contains(step, label) {
			return b.writeFiles(ctx, to, image, "/") // the steps' own images have been pruned
		}
	}
	for _, step := range copyStep.FindAllStringSubmatch(history, -1) {
		if err := b.writeFiles(ctx, to, step[1], step[2]); err != nil {
			return err
		}
	}
	return nil
}

// writeFiles writes what lies at a path of an image, as a tar file.
func (b *builder) writeFiles(ctx context.Context, to io.Writer, image, name string) error {
	if !path.IsAbs(name) {
		dir, err := docker.Call(ctx, "image", "inspect", "--format", "{{.Config.WorkingDir}}", image)
		if err != nil {
			return err
		}
		name = dir + "/" + name
	}
	id, err := docker.Call(ctx, "create", "--network", "none", "-e", "NVIDIA_VISIBLE_DEVICES=void", "--entrypoint", "none", image)
	if err != nil {
		return err
	}
	defer func() { _, _ = docker.Call(context.WithoutCancel(ctx), "rm", "-v", id) }() // or else the end of the stage does
	if err := stage.NoteBuilt(b.stage, id); err != nil {
		return err
	}
	run := func(args ...string) error {
		cmd := exec.CommandContext(ctx, "docker", args...)
		cmd.Stdout = to
		return cancellable(cmd).Run()
	}
	if run("cp", "-L", id+":"+name, "-") == nil {
		return nil
	}
	return run("export", id)
}

// shortestKeyLine is the length of a line of base64 in PEM.
const shortestKeyLine = 64

var (
	keyLine     = regexp.MustCompile(`(?m)^[A-Za-z0-9+/]{64,}`)
	errKeyFound = errors.New("the image holds the host's private ssh key")
)

// A keySearch looks for the lines of a private key in what is written to it, and fails once it has found one.
type keySearch struct {
	secrets map[string][]byte // by their last shortestKeyLine bytes
	longest int
	tail    []byte // of what was written before
	found   bool
}

func newKeySearch(key sshKey) *keySearch {
	s := &keySearch{secrets: map[string][]byte{}}
	for _, line := range keyLine.FindAllString(key.private, -1) {
		// OpenSSH's format begins alike in many keys, and holds the public key too.
		if strings.HasPrefix(line, "b3BlbnNzaC1rZXk") || strings.Contains(key.public, line) {
			continue
		}
		s.secrets[line[len(line)-shortestKeyLine:]] = []byte(line)
		s.longest = max(s.longest, len(line))
	}
	return s
}

func (s *keySearch) Write(p []byte) (int, error) {
	s.tail = append(s.tail, p...)
	run := 0 // of base64, up to here
	for i, c := range s.tail {
		if !isBase64(c) {
			run = 0
			continue
		}
		run++
		if run < shortestKeyLine {
			continue
		}
		secret, isKnown := s.secrets[string(s.tail[i+1-shortestKeyLine:i+1])]
		s.found = s.found || isKnown && bytes.HasSuffix(s.tail[:i+1], secret)
	}
	if s.found {
		return 0, errKeyFound
	}
	s.tail = append(s.tail[:0], s.tail[max(len(s.tail)-s.longest, 0):]...)
	return len(p), nil
}

func isBase64(c byte) bool {
	return 'A' <= c && c <= 'Z' || 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '+' || c == '/'
}
