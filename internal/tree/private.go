package tree

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/textfile"
)

// A Reason is why a path stays on this machine unless the user names it.
type Reason string

// The reasons.
const (
	EnvFile     Reason = "env file"
	Credentials Reason = "credentials"
	history     Reason = "version control"
	environment Reason = "virtual environment"
	cache       Reason = "cache"
)

// privateNames holds the last one or two parts of a path.
var privateNames = map[Reason][]string{
	EnvFile: {".env", ".envs", ".envrc"},
	Credentials: {
		".ssh", ".gnupg", ".aws", ".azure", ".kube", ".kaggle", ".netrc", "_netrc", ".git-credentials", ".pypirc", ".pgpass", ".s3cfg",
		".docker/config.json", ".dvc/config.local", ".huggingface/token", ".config/gcloud", ".config/gh", ".config/rclone",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519",
	},
	history:     {".git", ".hg", ".svn", ".jj"},
	environment: {".venv", ".tox", ".nox", ".pixi", ".direnv", "node_modules"},
	cache:       {"__pycache__", ".cache", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints"},
}

// markers are what a folder of any name holds if it is of that kind.
var markers = []struct {
	name   string
	reason Reason
}{{"pyvenv.cfg", environment}, {"conda-meta", environment}, {"bin/activate_this.py", environment}, {"CACHEDIR.TAG", cache}}

// templateWords mark an env file that shows the names, and holds no secret.
var templateWords = []string{"example", "sample", "template", "dist"}

// whyPrivate returns why the file or folder at local stays here, or "".
func whyPrivate(local string, info fs.FileInfo) Reason {
	if info.IsDir() {
		for _, marker := range markers {
			if _, err := os.Lstat(filepath.Join(local, marker.name)); err == nil {
				return marker.reason
			}
		}
	}
	if reason := whyPrivateByName(local); reason != "" || info.IsDir() {
		return reason
	}
	switch {
	case isEnvFile(filepath.Base(local)):
		return EnvFile
	case isPrivateKey(local, info), setsNotify(local, info):
		return Credentials
	}
	return ""
}

// editorsCopy matches what Vim, Emacs and JetBrains' editors call their copy of a file that is being edited.
var editorsCopy = regexp.MustCompile(`^(?:\.(.+)\.sw[a-p]|(.+)~|#(.+)#|(.+)___jb_(?:tmp|old)___)$`)

// whyCopyIsPrivate returns why the file that an editor has copied to local stays here, or "".
func (t *Tree) whyCopyIsPrivate(local string, info fs.FileInfo) Reason {
	match := editorsCopy.FindStringSubmatch(filepath.Base(local))
	if match == nil || info.IsDir() {
		return ""
	}
	base := cmp.Or(match[1:]...)
	for _, base := range []string{base, "." + base} { // Vim gives a hidden file no second dot
		original := filepath.Join(filepath.Dir(local), base)
		originalInfo, err := os.Lstat(original)
		if err != nil {
			originalInfo = info // it is away for a moment, and its name may tell
		}
		if reason := cmp.Or(t.private[t.Name(original)], whyPrivate(original, originalInfo)); reason == EnvFile || reason == Credentials {
			return reason
		}
	}
	return ""
}

func whyPrivateByName(local string) Reason {
	base := filepath.Base(local)
	withParent := filepath.Base(filepath.Dir(local)) + "/" + base
	for reason, names := range privateNames {
		if slices.Contains(names, base) || slices.Contains(names, withParent) {
			return reason
		}
	}
	return ""
}

var endsInEnv = regexp.MustCompile(`(?i)\.env(\.(local|bak|backup|old|orig|save|dev|development|prod|production|\d+))*~*$`)

// isEnvFile tells names such as .env.local, prod.env, and the copies that editors keep of them.
func isEnvFile(base string) bool {
	words := strings.FieldsFunc(strings.ToLower(base), func(r rune) bool { return strings.ContainsRune("._-~#", r) })
	isTemplate := slices.ContainsFunc(words, func(word string) bool { return slices.Contains(templateWords, word) })
	if isTemplate && !slices.Contains(words, "local") {
		return false
	}
	isHidden := strings.HasPrefix(strings.TrimLeft(base, "#"), ".")
	if isHidden && len(words) > 0 && words[0] == "env" {
		return true
	}
	return endsInEnv.MatchString(base)
}

var keyHeader = regexp.MustCompile(`^-----BEGIN [A-Z ]*PRIVATE KEY-----`)

// isPrivateKey opens only files whose name and size a key may have.
func isPrivateKey(local string, info fs.FileInfo) bool {
	hasKeysName := slices.Contains([]string{"", ".key", ".pem"}, filepath.Ext(local))
	if !hasKeysName || !info.Mode().IsRegular() || info.Size() < 100 || info.Size() > 16<<10 {
		return false
	}
	file, err := os.Open(local)
	if err != nil {
		return false // reading it for the upload reports that
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 64))
	return keyHeader.MatchString(string(start))
}

var notifyTable = regexp.MustCompile(`(?m)^\W*notify\b["' \t]*[].=]`)

// setsNotify tells a fleet.toml with a [notify] table, whose URL is a secret.
func setsNotify(local string, info fs.FileInfo) bool {
	if filepath.Base(local) != "fleet.toml" || !info.Mode().IsRegular() {
		return false
	}
	text, _ := textfile.Read(local) // reading it for the upload reports that
	return notifyTable.MatchString(text)
}
