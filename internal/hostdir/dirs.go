package hostdir

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"
)

// SharedDir is where all logins of a host see each other's claims.
const SharedDir = "/var/tmp/fleet"

// What is wrong on a host where host.sh sets is_unshared, and what helps.
const (
	Unshared        = "this login's /var/tmp is its own, so colleagues' claims are not seen"
	CureForUnshared = "have the admin make a folder of mode 0777 that all logins see, and name it as shared_dir in /etc/fleet.toml"
)

// ExportDirs is sh for the end of a Script that starts the helper. It passes on what host.sh has found out.
const ExportDirs = `export FLEET_HELPER_LOGIN="$login" FLEET_HELPER_SHARED_DIR="$shared_dir" ` +
	`FLEET_HELPER_ADMIN_DIR="$admin_dir" FLEET_HELPER_REMOTE_DIR="$remote_dir" FLEET_HELPER_HOST_DIR="$host_dir" ` +
	`FLEET_HELPER_LOGIN_PATH="$_login_path" FLEET_HELPER_LOGIN_LOCALE="$_login_locale"` + "\n"

// VariablePrefix begins the names of the variables in ExportDirs, which no job should inherit.
const VariablePrefix = "FLEET_HELPER_"

// Dirs are the folders of one login on one host, as the helper sees them.
type Dirs struct {
	Login  string
	Shared string // SharedDir, or what takes its place where the login's /var/tmp is its own
	Admin  string // a second one: the shared_dir of /etc/fleet.toml, or the Shared of other logins; or ""
	Remote string // remote_dir
	Host   string // REMOTE_DIR/LOGIN@HOSTNAME/v1
}

// FromEnvironment reads what ExportDirs has set.
func FromEnvironment() Dirs {
	return Dirs{
		Login:  os.Getenv(VariablePrefix + "LOGIN"),
		Shared: os.Getenv(VariablePrefix + "SHARED_DIR"),
		Admin:  os.Getenv(VariablePrefix + "ADMIN_DIR"),
		Remote: os.Getenv(VariablePrefix + "REMOTE_DIR"),
		Host:   os.Getenv(VariablePrefix + "HOST_DIR"),
	}
}

// LoginEnvironment returns the helper's environment as the login had it, for a program that is not fleet's own.
func LoginEnvironment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, VariablePrefix) || strings.HasPrefix(entry, "LC_ALL=")
	})
	if loginPath := os.Getenv(VariablePrefix + "LOGIN_PATH"); loginPath != "" {
		env = append(env, "PATH="+loginPath)
	}
	if locale := os.Getenv(VariablePrefix + "LOGIN_LOCALE"); locale != "" {
		env = append(env, "LC_ALL="+locale)
	}
	return env
}

// Environment returns the variables from which FromEnvironment makes d.
func (d Dirs) Environment() []string {
	return []string{
		VariablePrefix + "LOGIN=" + d.Login,
		VariablePrefix + "SHARED_DIR=" + d.Shared,
		VariablePrefix + "ADMIN_DIR=" + d.Admin,
		VariablePrefix + "REMOTE_DIR=" + d.Remote,
		VariablePrefix + "HOST_DIR=" + d.Host,
	}
}

// Claims is the folder of everybody's claims.
func (d Dirs) Claims() string { return path.Join(d.Shared, "claims") }

// SharedDirs returns the folders that each have a launch lock and a copy of every claim, in the order in which they are locked.
func (d Dirs) SharedDirs() []string {
	if d.Admin == "" {
		return []string{d.Shared}
	}
	return []string{d.Shared, d.Admin}
}

// ClaimDirs returns the folder of claims in each of SharedDirs.
func (d Dirs) ClaimDirs() []string { return d.inEachShared("claims") }

func (d Dirs) inEachShared(name string) (dirs []string) {
	for _, shared := range d.SharedDirs() {
		dirs = append(dirs, path.Join(shared, name))
	}
	return dirs
}

// Projects is the folder of the login's projects.
func (d Dirs) Projects() string { return path.Join(d.Host, "projects") }

// Tickets is the folder of everybody's tickets.
func (d Dirs) Tickets() string { return path.Join(cmp.Or(d.Admin, d.Shared), "tickets") }

// Ledgers is the folder in which each login publishes a copy of the end of its ledger.
func (d Dirs) Ledgers() string { return path.Join(cmp.Or(d.Admin, d.Shared), "ledgers") }

// Histories is the folder that has a whole copy of each ledger that is too long for the other.
func (d Dirs) Histories() string { return path.Join(cmp.Or(d.Admin, d.Shared), "histories") }

// Samples is the folder in which each supervisor publishes what its job has used so far.
func (d Dirs) Samples() string { return path.Join(cmp.Or(d.Admin, d.Shared), "samples") }

// LaunchLocks are the folders whose locks are held while cards are chosen.
func (d Dirs) LaunchLocks() []string { return d.inEachShared("launch") }

// NetworksLock is the folder whose lock is held while Compose may create a network.
func (d Dirs) NetworksLock() string { return path.Join(d.Shared, "networks") }

// StopMarks is the folder that tells which containers fleet has stopped.
func (d Dirs) StopMarks() string { return path.Join(d.Shared, "stopped") }

// Job is the folder with the record and the log of a job that is not a container.
func (d Dirs) Job(id string) string { return path.Join(d.Host, "jobs", id) }

// Record is the file that tells how a job of any kind has run.
func (d Dirs) Record(id string) string { return path.Join(d.Host, "records", id) }

// Terminals is the folder that has a socket for each job with a terminal.
func (d Dirs) Terminals() string { return path.Join(d.Host, "terminals") }

// Rollout is the folder whose lock is held while the container of that name is swapped.
func (d Dirs) Rollout(name string) string { return path.Join(d.Shared, "rollouts", name) }

// LogStart is the file that keeps the start of a container's capped log.
func (d Dirs) LogStart(containerID string) string {
	return path.Join(d.Host, "log-starts", containerID)
}
