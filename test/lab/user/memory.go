//go:build linux

package user

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// PeakMemory gives the most bytes that a process had resident, once it has ended.
// Its rusage will not do: that starts at the size of the test which started it.
func PeakMemory(process *os.Process) <-chan int64 {
	peak := make(chan int64, 1)
	go func() {
		var kilobytes int64
		for {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
			_, value, isRunning := strings.Cut(string(status), "VmHWM:")
			if !isRunning {
				peak <- kilobytes << 10
				return
			}
			_, _ = fmt.Sscan(value, &kilobytes)
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return peak
}
