package human

// Bandwidth gives a rate in GB/s in the unit that suits it, such as "48.20 GB/s" or "11.90 MB/s".
func Bandwidth(gbs float64) string {
	if gbs > 0 && gbs < 1 {
		return Figure(gbs*1000) + " MB/s"
	}
	return Figure(gbs) + " GB/s"
}
