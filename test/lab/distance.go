package lab

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"time"
)

// framesInFlight is far more than TCP's buffers let onto a link, so the link never sets the pace.
// Newer kernels refuse a longer queue.
const framesInFlight = 1<<15 - 1

// bridges names the bridge that lies at each round trip from the client.
var bridges = struct {
	sync.Mutex
	at map[time.Duration]string
}{at: map[time.Duration]string{0: "lab0"}}

// SetRoundTrip delays every packet between the client and the host by half of roundTrip each way; 0 undoes it.
// The link has no limit on bandwidth, and neither loss nor jitter.
func (h *Host) SetRoundTrip(t T, roundTrip time.Duration) {
	t.Helper()
	bridge, err := bridgeAt(roundTrip)
	must(t, err)
	must(t, ip("link set "+h.port()+" master "+bridge))
}

// bridgeAt joins a new bridge to the client's by two TAP devices, and carries frames between those.
// It needs no netem, which many kernels lack.
func bridgeAt(roundTrip time.Duration) (string, error) {
	bridges.Lock()
	defer bridges.Unlock()
	if bridge, made := bridges.at[roundTrip]; made {
		return bridge, nil
	}
	bridge := fmt.Sprint("lab", len(bridges.at))
	if err := ip("link add "+bridge+" type bridge", "link set "+bridge+" up"); err != nil {
		return "", err
	}
	var taps [2]*os.File
	for i, master := range []string{"lab0", bridge} {
		name := fmt.Sprint(bridge, "tap", i)
		tap, err := openTap(name)
		if err != nil {
			return "", err
		}
		if err := ip(fmt.Sprintf("link set %s master %s txqueuelen %d up", name, master, framesInFlight)); err != nil {
			return "", err
		}
		taps[i] = tap
	}
	go carry(taps[0], taps[1], roundTrip/2)
	go carry(taps[1], taps[0], roundTrip/2)
	bridges.at[roundTrip] = bridge
	return bridge, nil
}

func carry(from, to *os.File, delay time.Duration) {
	type frame struct {
		data []byte
		due  time.Time
	}
	link := make(chan frame, framesInFlight)
	defer close(link)
	go func() {
		for next := range link {
			time.Sleep(time.Until(next.due))
			_, _ = to.Write(next.data) // TCP sends a lost frame again
		}
	}()
	buffer := make([]byte, 1<<17)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		link <- frame{bytes.Clone(buffer[:size]), time.Now().Add(delay)}
	}
}
