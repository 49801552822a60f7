package human

import (
	"strconv"
	"strings"
	"unicode"
)

// Bandwidth gives a rate in GB/s in the unit that suits it, such as "48.20 GB/s" or "11.90 MB/s".
func Bandwidth(gbs float64) string {
	if gbs > 0 && gbs < 1 {
		return Figure(gbs*1000) + " MB/s"
	}
	return Figure(gbs) + " GB/s"
}

// Percent gives a fraction as people set one, such as "15%" or "2.5%".
func Percent(fraction float64) string { return strconv.FormatFloat(100*fraction, 'g', 3, 64) + "%" }

// Line keeps text from a file or another host on one line, and from steering a terminal.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}
