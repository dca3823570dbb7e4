// Package prepare holds a stage for a client, and does there what must come before a start: freezing the files,
// rendering a Compose project, building images and starting dependencies.
package prepare
