// Package internal embeds the source of the packages below it that the helper is made of.
package internal

import (
	"embed"

	"github.com/fleet/fleet/internal/bootstrap/source"
)

// A package that the helper begins to import must be added here. A test of internal/bootstrap sees to that.
//
//go:embed helper apptainer atomicfile clock container frame grouping hint hostdir hostrules job lines lists mesh/route placement
//go:embed relay sameuser screen sh shellglob slurmlist spool units
var files embed.FS

func init() { source.Add("internal", files) }
