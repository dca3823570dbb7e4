// Package stage keeps a launch's private folder on a host, and the frozen files that it leaves to its jobs.
// docs/protocol.md describes the folders and their locks.
package stage
