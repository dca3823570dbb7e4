//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// object is a part of a container's config.json, whose other keys must pass through unread.
type object map[string]json.RawMessage

// edit decodes the value at key, lets change alter it, and puts it back.
func edit[Value any](parent object, key string, value Value, change func(Value) error) (err error) {
	if present, ok := parent[key]; ok {
		if err := json.Unmarshal(present, &value); err != nil {
			return err
		}
	}
	if err := change(value); err != nil {
		return err
	}
	parent[key], err = json.Marshal(value)
	return err
}

// wrapRunc changes the config of a container that is being created, and then becomes runc.
func wrapRunc(args []string, changes ...func(object) error) error {
	if at := slices.Index(args, "--bundle"); at >= 0 && at+1 < len(args) && slices.Contains(args, "create") {
		if err := changeConfig(filepath.Join(args[at+1], "config.json"), changes); err != nil {
			return err
		}
	}
	var err error
	for _, runc := range []string{"/usr/bin/runc", "/usr/sbin/runc"} {
		err = errors.Join(err, syscall.Exec(runc, append([]string{"runc"}, args...), os.Environ()))
	}
	return err
}

func changeConfig(path string, changes []func(object) error) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var config object
	if err := json.Unmarshal(data, &config); err != nil {
		return err
	}
	for _, change := range changes {
		if err := change(config); err != nil {
			return err
		}
	}
	data, err = json.Marshal(config)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// addHook is what makes runc the nvidia runtime.
func addHook(config object) error {
	const entry = `{"path": "/usr/bin/nvidia-container-runtime-hook", "args": ["nvidia-container-runtime-hook", "prestart"]}`
	return edit(config, "hooks", map[string][]json.RawMessage{}, func(hooks map[string][]json.RawMessage) error {
		hooks["prestart"] = append(hooks["prestart"], json.RawMessage(entry))
		return nil
	})
}

// capabilities are the kernel's, in the order of their numbers.
var capabilities = strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
	NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT
	SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE
	MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)

// dropMissingCapabilities has a container ask for no capability that root here lacks. Docker 20.10 asks for every
// one under --privileged, and runc then fails.
func dropMissingCapabilities(config object) error {
	missing := func(name string) bool {
		number := slices.Index(capabilities, strings.TrimPrefix(name, "CAP_"))
		held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, uintptr(number), 0, 0, 0)
		return err == nil && held == 0
	}
	return edit(config, "process", object{}, func(process object) error {
		return edit(process, "capabilities", map[string][]string{}, func(sets map[string][]string) error {
			for name, set := range sets {
				sets[name] = slices.DeleteFunc(set, missing)
			}
			return nil
		})
	})
}

// fitMemoryLock lets a container with memlock=-1 start where root may not raise a limit.
// Docker still records what it was given.
func fitMemoryLock(config object) error {
	var ours unix.Rlimit
	if held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_RESOURCE, 0, 0, 0); err != nil || held != 0 {
		return err
	} else if err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &ours); err != nil {
		return err
	}
	type limit struct {
		Type string `json:"type"`
		Hard uint64 `json:"hard"`
		Soft uint64 `json:"soft"`
	}
	return edit(config, "process", object{}, func(process object) error {
		return edit(process, "rlimits", []limit{}, func(limits []limit) error {
			for i, l := range limits {
				if l.Type == "RLIMIT_MEMLOCK" {
					limits[i].Hard, limits[i].Soft = min(l.Hard, ours.Max), min(l.Soft, ours.Max)
				}
			}
			return nil
		})
	})
}
