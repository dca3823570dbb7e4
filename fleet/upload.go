package fleet

import (
	"github.com/fleet/fleet/internal/tree"
)

// An Upload lists the Files that go to a host, and those that are LeftOut because they are private.
type Upload = tree.Listing
