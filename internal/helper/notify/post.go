//go:build linux

package notify

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fleet/fleet/internal/helper/subprocess"
	"github.com/fleet/fleet/internal/job"
)

// The host's own curl or wget sends the POST, since net/http and TLS would make the helper much larger. Both get the URL on stdin.

const contentType = "Content-Type: application/json"

const noClient = "the host has neither curl nor GNU wget"

// Warnings tell why this host could not send the news, if that can be foreseen.
func Warnings(to job.Notify) []string {
	if to.URL == "" || hasCurl() || hasWget() {
		return nil
	}
	return []string{noClient + ", so no news will reach the notify URL; have one installed, or set command under [notify]"}
}

func hasCurl() bool {
	_, err := exec.LookPath("curl")
	return err == nil
}

// hasWget is false for that of BusyBox, which takes a URL only as an argument.
func hasWget() bool {
	file, err := exec.LookPath("wget")
	if err == nil {
		file, err = filepath.EvalSymlinks(file)
	}
	return err == nil && filepath.Base(file) != "busybox"
}

func post(ctx context.Context, url job.Secret, body string) *failure {
	switch {
	case hasCurl():
		return postWithCurl(ctx, url, body)
	case hasWget():
		return postWithWget(ctx, url, body)
	}
	return &failure{reason: noClient, isFinal: true}
}

const untrusted = "the host does not trust its certificate"

var curlReasons = map[int]string{
	5: "the proxy's name is not known on the host", 6: "its name is not known on the host", 7: "the host cannot connect to it",
	35: "the TLS handshake failed", 52: "it closed the connection with no answer", 56: "the connection broke", 60: untrusted,
}

func postWithCurl(ctx context.Context, url job.Secret, body string) *failure {
	cmd := subprocess.Command(ctx, "curl", "--config", "-", "--silent", "--globoff", "--output", "/dev/null",
		"--write-out", "%{http_code}", "--header", contentType, "--data-binary", body)
	cmd.Stdin = strings.NewReader(`url = "` + string(url) + "\"\n") // the client has refused quotes and backslashes
	var status strings.Builder
	cmd.Stdout = &status
	code, failed := exitCode(ctx, cmd)
	return verdict(job.Number(status.String()), failed, explainCode("curl", code, curlReasons))
}

var (
	wgetReasons = map[int]string{4: "the host cannot connect to it", 5: untrusted}
	statusLine  = regexp.MustCompile(`(?m)^ +HTTP/\S+ (\d{3})`)
)

func postWithWget(ctx context.Context, url job.Secret, body string) *failure {
	cmd := subprocess.Command(ctx, "wget", "--input-file=-", "--quiet", "--server-response", "--tries=1", "--max-redirect=0",
		"--auth-no-challenge", "--output-document=/dev/null", "--header="+contentType, "--post-data="+body)
	cmd.Stdin = strings.NewReader(string(url) + "\n")
	var headers head
	cmd.Stderr = &headers
	code, failed := exitCode(ctx, cmd)
	status := 0
	if line := statusLine.FindSubmatch(headers); line != nil {
		status = job.Number(string(line[1]))
	}
	return verdict(status, failed, explainCode("wget", code, wgetReasons))
}

// A head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const size = 4096
	*h = append(*h, p[:min(len(p), size-len(*h))]...)
	return len(p), nil
}

func explainCode(program string, code int, reasons map[int]string) string {
	if reason, isKnown := reasons[code]; isKnown {
		return reason
	}
	return fmt.Sprintf("%s ended with exit code %d", program, code)
}

// verdict goes by the HTTP status, which is 0 if none came. Then failed or else reason says why.
func verdict(status int, failed *failure, reason string) *failure {
	const requestTimeout, tooManyRequests = 408, 429
	switch {
	case status/100 == 2:
		return nil
	case status != 0:
		mayPass := status/100 == 5 || status == requestTimeout || status == tooManyRequests
		return &failure{reason: fmt.Sprintf("it answered with HTTP status %d", status), isFinal: !mayPass}
	case failed != nil:
		return failed
	}
	return &failure{reason: reason}
}
