package container

// LogMarkSize is how many bytes of "docker logs --timestamps" stand before the kept start of a container's log.
// Once Docker's log no longer begins with them, it has dropped the start.
const LogMarkSize = 256

// The cap on a container's log, as Docker's options max-size and max-file.
const (
	LogCapSize  = "32m"
	LogCapFiles = "3"
)

// LogCapKey holds the cap in a Compose service. Compose ignores it, until the host renames it to "logging".
const LogCapKey = "x-fleet-logging"
