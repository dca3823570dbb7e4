package jobssh

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"
)

func TestTheClientMayLeaveFirstWhenTheJobHasEnded(t *testing.T) {
	for leavesAfter, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: leaveTimeout} {
		synctest.Test(t, func(t *testing.T) {
			errEnded := errors.New("the job has ended")
			channels, relayEnded := make(chan ssh.NewChannel), make(chan error, 1)
			relayEnded <- errEnded
			defer time.AfterFunc(leavesAfter, func() { close(channels) }).Stop()
			began := time.Now()
			err := new(server).serveChannels(t.Context(), channels, relayEnded)
			if took := time.Since(began); !errors.Is(err, errEnded) || took != want {
				t.Errorf("with a client that leaves after %s: %v after %s, want the job's end after %s", leavesAfter, err, took, want)
			}
		})
	}
}
