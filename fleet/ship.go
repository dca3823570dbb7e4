package fleet

import (
	"context"

	"github.com/fleet/fleet/internal/ship"
)

// ShipOptions say what Ship copies.
type ShipOptions = ship.Options

// Shipped tells what a host got.
type Shipped = ship.Shipped

// Ship copies an image to every host, with only the layers that each lacks. An
// error is about the image's source, and comes with no results.
func (f *Fleet) Ship(ctx context.Context, options ShipOptions) ([]Result[Shipped], error) {
	return ship.Run(ctx, f.pool, options)
}
