// Package human words numbers and lists for people.
package human

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Bytes gives a size in powers of 1024, such as "8 KiB" or "1.5 GiB".
func Bytes(n int64) string {
	value, unit := float64(n), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value < 1024 {
			break
		}
		value, unit = value/1024, larger
	}
	return humanize.FtoaWithDigits(value+0.005, 2) + " " + unit
}

// Microseconds gives a time in the unit that suits it, such as "12.3 us" or "1.25 s".
func Microseconds(us float64) string {
	switch {
	case us >= 1e6:
		return Figure(us/1e6) + " s"
	case us >= 1e3:
		return Figure(us/1e3) + " ms"
	}
	return Figure(us) + " us"
}

// Figure gives a measurement with two decimals, or fewer once it has four digits.
func Figure(value float64) string {
	decimals := 2
	if value >= 1000 {
		decimals = 0
	} else if value >= 100 {
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// Count puts a number before a noun, as in "1 rank" and "2 ranks".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// listLimit keeps a message about a large job to a few lines.
const listLimit = 8

// List joins the first few items, and counts the rest.
func List(items []string) string {
	if len(items) <= listLimit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:listLimit], ", "), len(items)-listLimit)
}

// Ranges folds ascending numbers, as in "0-3, 8".
func Ranges(numbers []int) string {
	var parts []string
	for first := 0; first < len(numbers); {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		part := strconv.Itoa(numbers[first])
		if last > first {
			part += "-" + strconv.Itoa(numbers[last])
		}
		parts, first = append(parts, part), last+1
	}
	return List(parts)
}

// Ranks names ascending ranks, as in "rank 2" and "ranks 0-3, 8".
func Ranks(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + Ranges(ranks)
	}
	return "ranks " + Ranges(ranks)
}
