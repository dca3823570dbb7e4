package gitstate

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/tree"
)

const (
	// mostPatch is small, since every result gets a copy.
	mostPatch = 256 << 10
	// No file is compared that is larger than largestFile, and none after mostCompared bytes of smaller ones.
	largestFile, mostCompared = 1 << 20, 4 << 20
)

// A change is a file of the upload that may differ from the commit.
type change struct {
	name     string // in the repository
	size     int64
	isFolder bool // a submodule, or another repository
}

// uploadedChanges picks from changed what is uploaded, or would be had it not been deleted. The smallest come first.
func (r repository) uploadedChanges(changed []string, files *tree.Tree, upload tree.Listing) (changes []change) {
	isUploaded := map[string]bool{}
	for _, file := range upload.Files {
		for name := file.Path; !isUploaded[name]; name = path.Dir(name) {
			isUploaded[name] = true
		}
	}
	for _, name := range changed {
		inProject := strings.TrimPrefix(name, r.project+"/")
		info, err := os.Lstat(r.local(name))
		switch {
		case err == nil && !isUploaded[inProject], !files.IsOrdinary(inProject):
		case err == nil:
			changes = append(changes, change{name: name, size: info.Size(), isFolder: info.IsDir()})
		default:
			changes = append(changes, change{name: name})
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.size, b.size) })
	return changes
}

// makePatch returns the patch of as many changes as fit, and accounts for each in git.
func (r repository) makePatch(ctx context.Context, git *job.Git, changes []change) (patch []byte) {
	var (
		compared []string
		size     int64
	)
	for _, c := range changes {
		if c.isFolder || c.size > largestFile || size+c.size > mostCompared {
			git.LeftOut = append(git.LeftOut, c.name)
			continue
		}
		compared = append(compared, c.name)
		size += c.size
	}
	diffs, err := r.diff(ctx, git.Commit, compared)
	slices.SortStableFunc(compared, func(a, b string) int { return cmp.Compare(len(diffs[a]), len(diffs[b])) })
	for _, name := range compared {
		switch {
		case err == nil && diffs[name] == "": // only its entry in the index differs
		case err != nil, len(patch)+len(diffs[name]) > mostPatch, r.mayHoldSecret(name, diffs[name]):
			git.LeftOut = append(git.LeftOut, name)
		default:
			git.Changed++
			patch = append(patch, diffs[name]...)
		}
	}
	slices.Sort(git.LeftOut)
	if len(git.LeftOut) > mostLeftOut {
		git.LeftOut, git.Incomplete = git.LeftOut[:mostLeftOut], tooMany
	}
	return patch
}

// diff returns each file's difference from the commit. It works with an index of its own, so that
// new files count too, and nothing is written to the repository.
func (r repository) diff(ctx context.Context, commit string, names []string) (map[string]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "fleet-git-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(dir, "index"), "GIT_LITERAL_PATHSPECS=1"}

	// Such an entry has no size or time, so git reads the file, and never looks at the id.
	var entries strings.Builder
	for _, name := range names {
		fmt.Fprintf(&entries, "100644 %s\t%s\x00", commit, name)
	}
	add := r.command(ctx, "update-index", "-z", "--index-info")
	add.Env = append(add.Env, env...)
	add.Stdin = strings.NewReader(entries.String())
	if err := add.Run(); err != nil {
		return nil, err
	}
	compare := r.command(ctx, append([]string{"diff-index", "--patch", "--binary", commit, "--"}, names...)...)
	compare.Env = append(compare.Env, env...)
	text, err := output(compare)
	return splitByFile(string(text)), err
}

func splitByFile(patch string) map[string]string {
	diffs := map[string]string{}
	for patch != "" {
		end := strings.Index(patch, "\ndiff --git ") + 1
		if end == 0 {
			end = len(patch)
		}
		header, _, _ := strings.Cut(patch, "\n")
		diffs[fileOf(header)] += patch[:end] // a file that has become a link has two parts
		patch = patch[end:]
	}
	return diffs
}

// fileOf reads "diff --git a/NAME b/NAME", in which an unusual name is quoted as in C.
func fileOf(header string) string {
	both := strings.TrimPrefix(header, "diff --git ")
	first := both[:len(both)/2]
	if unquoted, err := strconv.Unquote(first); err == nil {
		first = unquoted
	}
	return strings.TrimPrefix(first, "a/")
}

var (
	privateKey = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----`)
	// passwordInURL is as a requirements.txt may have it. One from a variable is no secret.
	passwordInURL = regexp.MustCompile(`://[^/\s:@]*:[^/\s@${}]+@|https?://[\w-]{20,}@`)
	// secretKeys are those of fleet.toml and of a batch's file that hold a URL for news, or the values of variables.
	// A key begins a line, a table's head or an entry of an inline table, and may be dotted.
	secretKeys = regexp.MustCompile(`(?m)(^[-+ \t\x{feff}]*\[*|[{,])[ \t]*(([\w-]+|"[^"]*"|'[^']*') *\. *)*["']?(notify|env)["']?[ \t]*[].=]`)
	// composeVariables is the key under which a compose file has values of variables.
	composeVariables = regexp.MustCompile(`(?m)(^[-+ \t]+|[{,] *)["']?environment["']?[ \t]*:`)
	composeServices  = regexp.MustCompile(`services["']?[ \t]*:`)
	// loginKeys are those of dpdispatcher's machine file.
	loginKeys = regexp.MustCompile(`\b(password|passphrase|totp_secret)["']?[ \t]*:`)
)

func (r repository) mayHoldSecret(name, diff string) bool {
	if privateKey.MatchString(diff) || passwordInURL.MatchString(diff) {
		return true
	}
	extension := strings.ToLower(path.Ext(name))
	if !slices.Contains([]string{".toml", ".yml", ".yaml", ".json"}, extension) {
		return false
	}
	// The table's head may lie outside the lines that a diff shows.
	content, _ := os.ReadFile(r.local(name)) // a deleted file is all in the diff
	text := string(content) + "\n" + diff
	switch {
	case strings.Contains(diff, "\nGIT binary patch\n"): // such as UTF-16, in which no key can be seen
		return true
	case extension == ".toml":
		return secretKeys.MatchString(text)
	}
	return loginKeys.MatchString(text) || composeServices.MatchString(text) && composeVariables.MatchString(text)
}
