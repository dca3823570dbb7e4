package report

import (
	"github.com/fleet/fleet/internal/ship"
)

// Shipped is what a host got of an image.
type Shipped struct {
	ImageID    *string `json:"image_id"`
	BytesSent  int64   `json:"bytes_sent"`
	Layers     int     `json:"layers"`
	LayersSent int     `json:"layers_sent"`
}

// NewShipped returns the JSON form of its input.
func NewShipped(s ship.Shipped) Shipped {
	return Shipped{orNull(s.ImageID), s.BytesSent, s.Layers, s.LayersSent}
}

// LoggedIn is the registry that a host logged in to.
type LoggedIn struct {
	Registry string `json:"registry"`
}
