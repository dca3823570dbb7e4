package environment

import (
	"path"
	"regexp"
	"strings"
)

var (
	comment = regexp.MustCompile(`(^|\s)#.*`)
	// pathOption matches an option of pip's that may name a path, and its value.
	pathOption = regexp.MustCompile(`^(-[rcefi]|--(?:requirement|constraint|editable|find-links|index-url|extra-index-url))[\s=]*(.+)`)
	// afterLocation matches what may follow a path: extras, a marker, options, or a fragment.
	afterLocation = regexp.MustCompile(`(\[[^\]]*\])?\s*(;.*|\s--.*|#.*)?$`)
	namePrefix    = regexp.MustCompile(`^[\w.-]+(\[[^\]]*\])?\s*@\s*`)
	archive       = regexp.MustCompile(`\.(whl|zip|tar\.gz|tgz|tar\.bz2)$`)
)

// addRequirements takes in a file of pip's requirements, and all that it names. The tool works in workDir.
func (in *inputs) addRequirements(file, workDir, namedBy string) error {
	if in.scanned[file] {
		return nil
	}
	in.scanned[file] = true
	text, err := in.read(file, namedBy)
	if err != nil {
		return err
	}
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		if err := in.addRequirement(line, file, workDir); err != nil {
			return err
		}
	}
	return nil
}

// addRequirement takes in what one line of file names.
func (in *inputs) addRequirement(line, file, workDir string) error {
	line = strings.TrimSpace(comment.ReplaceAllString(line, ""))
	option, value := "", line
	if match := pathOption.FindStringSubmatch(line); match != nil {
		option, value = match[1], match[2]
	}
	location := afterLocation.ReplaceAllString(namePrefix.ReplaceAllString(value, ""), "")
	name, isInProject := inProject(workDir, location)
	if !isInProject {
		return nil
	}
	besideFile, _ := inProject(path.Dir(file), location)

	switch option {
	case "-r", "--requirement", "-c", "--constraint":
		return in.addRequirements(besideFile, workDir, file)
	case "-e", "--editable":
		return in.addEditable(name, file)
	case "":
		isPath := strings.HasPrefix(location, ".") || strings.Contains(location, "/") || archive.MatchString(location)
		if !isPath || strings.HasPrefix(line, "-") {
			return nil
		}
		return in.add(name, file)
	}
	// It is a folder of packages, which pip looks for beside the file first.
	if in.add(besideFile, file) == nil {
		return nil
	}
	return in.add(name, file)
}
