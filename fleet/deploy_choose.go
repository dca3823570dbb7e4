package fleet

import (
	"cmp"
	"crypto/rand"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleet/fleet/compose"
	"github.com/fleet/fleet/gpuprobe"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/oldlaunch"
)

// A placement is a container, and the cards that it is to have.
type placement struct {
	compose.Container
	cards []gpuprobe.GPU
}

func placed(j oldlaunch.Job) placement {
	p := placement{Container: compose.Container{ID: j.ID, Name: j.Name, Port: j.Port}, cards: j.GPUs}
	for _, gpu := range j.GPUs {
		p.GPUs, p.GPUUUIDs = append(p.GPUs, gpu.Index), append(p.GPUUUIDs, gpu.UUID)
	}
	return p
}

func (s *site) user() string { return job.NewPerson(s.snapshot.Login, s.Pool.Config.Owner).Owner }

// choose gives up to quota jobs their cards, names and ports.
func (s *site) choose(snapshot gpuprobe.Snapshot) []placement {
	d := s.deploy
	groups := d.GPUs.Groups(snapshot.GPUs)
	if d.NoGPU {
		groups = make([][]gpuprobe.GPU, s.quota)
	}
	var chosen []placement
	for _, cards := range groups[:min(len(groups), s.quota)] {
		p := placed(oldlaunch.Job{ID: job.NewID(), GPUs: cards})
		p.Name = jobName([]string{s.user(), d.Service, d.project.ScriptName()}, p.GPUs, func(name string) bool {
			return snapshot.NameTaken(name) || slices.ContainsFunc(chosen, func(c placement) bool { return c.Name == name })
		})
		p.Launch = d.launch
		p.Bind, p.NoPorts = d.Bind, d.NoPort
		if d.Script == "" {
			s.publish(&p, func(port int) bool {
				return snapshot.PortTaken(port) || slices.ContainsFunc(chosen, func(c placement) bool { return c.Port == port })
			})
		}
		chosen = append(chosen, p)
	}
	return chosen
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

func plainName(parts ...string) string {
	return strings.TrimLeft(notInNames.ReplaceAllString(strings.Join(parts, "_"), "-"), "_.-")
}

// jobName returns USER_SERVICE_SCRIPT_0_1, or for a job without cards USER_SERVICE_SCRIPT_cpu0.
func jobName(parts []string, indexes []int, taken func(string) bool) string {
	name := plainName(parts...)
	for _, index := range indexes {
		name += "_" + strconv.Itoa(index)
	}
	for n := 0; len(indexes) == 0; n++ {
		if numbered := name + "_cpu" + strconv.Itoa(n); !taken(numbered) {
			return numbered
		}
	}
	return name
}

func (s *site) publish(p *placement, taken func(int) bool) {
	d := s.deploy
	if p.Token = d.Token; p.Token == "" && s.deployment != nil && s.deployment.Token() == "" {
		p.Token = strings.ToLower(rand.Text())
	}
	switch {
	case d.NoPort:
	case s.deployment == nil || s.deployment.CanPublish():
		first := FirstPort
		if len(p.GPUs) > 0 {
			first += p.GPUs[0]
		}
		for p.Port = cmp.Or(d.Port, first); taken(p.Port); {
			p.Port++
		}
	case s.deployment.OnHostNetwork():
		// A tunnel to a port that is taken would hand the token to a stranger.
		for p.Port = cmp.Or(d.Port, compose.NotebookPort); taken(p.Port); {
			p.Port++
		}
		s.Warn(d.Service + " is on the host's network, so no port is published; JUPYTER_PORT names a free one")
	}
}

func (s *site) describe(p placement) Job {
	return Job{
		ID: p.ID, Launch: s.deploy.launch, Name: p.Name, Kind: job.KindContainer, User: s.user(), Mine: true, Managed: true,
		Project: s.Pool.Config.Project, Service: s.deploy.Service, Script: s.deploy.project.ScriptName(),
		State: JobPending, GPUs: p.GPUs, GPUUUIDs: p.GPUUUIDs, Port: p.Port,
	}
}
