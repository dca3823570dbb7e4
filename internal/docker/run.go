package docker

import (
	_ "embed"
)

// OutlastScript defines the sh function "outlast".
//
//go:embed outlast.sh
var OutlastScript string
