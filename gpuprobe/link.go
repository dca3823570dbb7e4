package gpuprobe

// A Link is how well two cards of a host are connected.
type Link struct {
	// Name is the driver's word for it, such as "NV12", "PIX" or "XGMI"; "" if it is not known.
	Name string
	// Rank is greater for a faster link, and 0 for one that is not known.
	Rank int
	// IsDirect says that it is the cards' own, as NVLink is, and no path over PCIe.
	IsDirect bool
}
