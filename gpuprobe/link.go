package gpuprobe

import "github.com/fleet/fleet/gpuprobe/internal/driver"

// A Link is how well two cards of a host are connected: the driver's Name for it, such as "NV12", "PIX" or "XGMI",
// a Rank that is greater for a faster one, and whether it IsDirect or a path over PCIe. The zero value is not known.
type Link = driver.Link
