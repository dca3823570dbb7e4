package container

// LogMarkSize is how many bytes of "docker logs --timestamps" stand before the kept start of a container's log.
// Once Docker's log no longer begins with them, it has dropped the start.
const LogMarkSize = 256
