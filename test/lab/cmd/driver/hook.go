//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fleet/fleet/test/lab/gpu"
)

// hook is the prestart hook: it gives a container the nodes that its environment asks for.
func hook() error {
	var container struct {
		PID    int
		Bundle string
	}
	if err := json.NewDecoder(os.Stdin).Decode(&container); err != nil {
		return err
	}
	var config struct {
		Process struct{ Env []string }
		Root    struct{ Path string }
	}
	data, err := os.ReadFile(filepath.Join(container.Bundle, "config.json"))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &config); err != nil {
		return err
	}
	nodes, err := nodesFor(requestedIDs(config.Process.Env))
	if err != nil {
		return fmt.Errorf("nvidia-container-cli: %w", err)
	}
	rootfs := config.Root.Path
	if !filepath.IsAbs(rootfs) {
		rootfs = filepath.Join(container.Bundle, rootfs)
	}
	syscall.Umask(0)
	const nullDevice = 1<<8 | 3
	for _, node := range nodes {
		path := fmt.Sprintf("/proc/%d/root%s/dev/%s", container.PID, rootfs, gpu.HookNode(node))
		if err := syscall.Mknod(path, syscall.S_IFCHR|0o666, nullDevice); err != nil && !errors.Is(err, os.ErrExist) {
			return fmt.Errorf("make %s: %w", path, err)
		}
	}
	return nil
}

// requestedIDs reads the last NVIDIA_VISIBLE_DEVICES. Docker appends one for each device request, so the last request wins.
func requestedIDs(environment []string) []string {
	last := map[string]string{}
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		last[name] = value
	}
	value, set := last["NVIDIA_VISIBLE_DEVICES"]
	if legacyImage := last["CUDA_VERSION"] != "" && last["NVIDIA_REQUIRE_CUDA"] == ""; !set && legacyImage {
		value = "all"
	}
	ids := strings.Split(value, ",")
	if value == "" || slices.Contains(ids, "void") {
		return nil
	}
	return ids
}

func nodesFor(ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	state, err := gpu.Load()
	switch {
	case errors.Is(err, os.ErrNotExist), state.Fault == gpu.NotLoaded:
		return nil, errors.New("initialization error: nvml error: driver not loaded")
	case err != nil:
		return nil, err
	case state.Fault == gpu.DriverMismatch:
		return nil, errors.New("initialization error: nvml error: driver/library version mismatch")
	}
	nodes := slices.Clone(gpu.ControlNodes)
	for _, id := range ids {
		switch id {
		case "none":
		case "all":
			for _, device := range state.Devices {
				nodes = append(nodes, device.Node())
			}
		default:
			device, found := state.Find(id)
			if !found {
				return nil, fmt.Errorf("device error: %s: unknown device", id)
			}
			nodes = append(nodes, device.Node())
		}
	}
	return nodes, nil
}
