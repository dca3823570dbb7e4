package gpuprobe

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// hostFacts is the section that tells of the host itself.
type hostFacts struct {
	login, machine string
	now            time.Time
	cpu, memory    *float64
	listening      []int
	hasAMDDriver   bool
}

func parseHost(lines []string) hostFacts {
	var (
		facts            hostFacts
		readings         []cpuReading
		total, available float64
	)
	for _, line := range lines {
		key, value, _ := strings.Cut(line, " ")
		switch key {
		case "login":
			facts.login = value
		case "machine":
			facts.machine = value
		case "kfd":
			facts.hasAMDDriver = true
		case "time":
			seconds, _ := strconv.ParseInt(value, 10, 64) // 0 makes no container look abandoned
			facts.now = time.Unix(seconds, 0)
		case "cpu":
			readings = append(readings, parseCPU(value))
		case "own":
			// What the probe itself costs is not the host's load.
			const firstTime, times = 11, 4 // user and system, its own and its children's
			if fields := strings.Fields(value); len(readings) > 0 && len(fields) >= firstTime+times {
				for _, ticks := range fields[firstTime : firstTime+times] {
					readings[len(readings)-1].busy -= quantity(ticks)
				}
			}
		case "MemTotal:":
			total = quantity(value)
		case "MemAvailable:":
			available = quantity(value)
		case "listening":
			if port, err := strconv.ParseUint(value, 16, 16); err == nil {
				facts.listening = append(facts.listening, int(port))
			}
		}
	}
	if len(readings) > 1 {
		first, last := readings[0], readings[len(readings)-1]
		facts.cpu = percent(last.busy-first.busy, last.all-first.all)
	}
	if available > 0 {
		facts.memory = percent(total-available, total)
	}
	return facts
}

type cpuReading struct{ busy, all float64 }

func parseCPU(text string) cpuReading {
	const idle, waitingForDisk, firstGuest = 3, 4, 8 // guests' time is counted as user time too
	var reading cpuReading
	for i, field := range strings.Fields(text) {
		if i >= firstGuest {
			break
		}
		reading.all += quantity(field)
		if i != idle && i != waitingForDisk {
			reading.busy += quantity(field)
		}
	}
	return reading
}

func quantity(text string) float64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return float64(n)
}

func percent(part, whole float64) *float64 {
	if whole <= 0 {
		return nil
	}
	value := math.Round(1000*min(max(part/whole, 0), 1)) / 10
	return &value
}
