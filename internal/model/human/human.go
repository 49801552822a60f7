// Package human formats numbers and lists for people to read.
package human

import (
	"strconv"

	"github.com/dustin/go-humanize"
)

// Bytes formats a size in powers of 1024, such as "8 KiB" or "1.5 GiB".
func Bytes(n int64) string {
	value, unit := float64(n), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value < 1024 {
			break
		}
		value /= 1024
		unit = larger
	}
	// FtoaWithDigits truncates, so half of the last digit is added to make it round.
	return humanize.FtoaWithDigits(value+0.005, 2) + " " + unit
}

// Microseconds formats a time in the unit that suits it, such as "12.30 us" or "1.25 s".
func Microseconds(us float64) string {
	switch {
	case us >= 1e6:
		return Figure(us/1e6) + " s"
	case us >= 1e3:
		return Figure(us/1e3) + " ms"
	}
	return Figure(us) + " us"
}

// Bandwidth formats a rate in GB/s in the unit that suits it, such as "48.20 GB/s" or "11.90 MB/s".
func Bandwidth(gbs float64) string {
	if gbs > 0 && gbs < 1 {
		return Figure(gbs*1000) + " MB/s"
	}
	return Figure(gbs) + " GB/s"
}

// Percent formats a fraction as a percentage of at most three digits, such as "15%" or "2.5%".
func Percent(fraction float64) string {
	return strconv.FormatFloat(100*fraction, 'g', 3, 64) + "%"
}

// Figure formats a measurement with two decimals below 100, one below 1000, and none from there on.
func Figure(value float64) string {
	decimals := 2
	switch {
	case value >= 1000:
		decimals = 0
	case value >= 100:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
