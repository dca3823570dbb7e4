//go:build !fleet_helper

package gpuprobe

import (
	"embed"

	"github.com/fleet/fleet/internal/bootstrap/source"
)

// The helper imports this package, and some clients build the helper from its source.
//
//go:embed *.go *.sh internal
var files embed.FS

func init() { source.Add("gpuprobe", files) }
