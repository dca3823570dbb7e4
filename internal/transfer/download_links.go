package transfer

import (
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A Mount is a folder of a host, and the path under which a job saw it.
type Mount struct{ OnHost, Inside string }

// localTarget returns where the copy of a link is to lead, or "" if the link leads out of the folder.
func (d *downloader) localTarget(link Entry) (string, error) {
	onHost := path.Join(d.Dir, link.Path)
	target, err := d.client.ReadLink(onHost)
	if err != nil {
		return "", err
	}
	name := filepath.FromSlash(link.Path)
	if d.staysInside(name, target) {
		return target, nil
	}
	// A link by its whole path, or by a detour, may still end in the folder.
	if !path.IsAbs(target) {
		target = path.Dir(onHost) + "/" + target
	}
	for _, candidate := range append(throughMounts(d.Mounts, onHost, target), target) {
		below, isInside := d.resolve(candidate)
		if !isInside {
			continue
		}
		relative, err := filepath.Rel(filepath.Dir(name), filepath.FromSlash(below))
		if err == nil && d.staysInside(name, relative) {
			return relative, nil
		}
	}
	return "", nil
}

// throughMounts returns where target lies on the host, for a job that saw it and the link through one mount.
func throughMounts(mounts []Mount, link, target string) (candidates []string) {
	for _, mount := range mounts {
		below, seesTarget := strings.CutPrefix(path.Clean(target)+"/", mount.Inside+"/")
		if seesTarget && strings.HasPrefix(link, mount.OnHost+"/") {
			candidates = append(candidates, path.Join(mount.OnHost, below))
		}
	}
	return candidates
}

// resolve follows all links in a path of the host, and returns where it ends, from Dir.
func (d *downloader) resolve(name string) (below string, isInside bool) {
	dir, err := d.realDir()
	if err != nil {
		return "", false
	}
	if _, err := d.client.Stat(name); err != nil {
		return "", false
	}
	end, err := d.client.RealPath(name)
	if err != nil {
		return "", false
	}
	return strings.CutPrefix(end+"/", strings.TrimSuffix(dir, "/")+"/")
}

// staysInside reports whether a link at name to target leads to a place in the root, wherever other such links lead.
func (d *downloader) staysInside(name, target string) bool {
	if target == "" || os.IsPathSeparator(target[0]) || filepath.VolumeName(target) != "" || climbsBack(target) {
		return false
	}
	// Below another link it would lie higher than its name says. A folder cannot become a link later.
	for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
		if info, err := d.root.Lstat(dir); err != nil || !info.IsDir() {
			return false
		}
	}
	return filepath.IsLocal(filepath.Join(filepath.Dir(name), target))
}

// climbsBack reports whether target has ".." after a name. That name may be a link too, and then it leads anywhere.
func climbsBack(target string) bool {
	named := false
	for part := range strings.SplitSeq(filepath.ToSlash(target), "/") {
		if part == ".." && named {
			return true
		}
		named = named || part != ".." && part != "." && part != ""
	}
	return false
}
