package human

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// listLimit is the most items that List names. It keeps a message about a large job to a few lines.
const listLimit = 8

// Count puts a number before a noun, as in "1 rank" and "2 ranks".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// List joins the first few items with commas, and says how many more there are.
func List(items []string) string {
	if len(items) <= listLimit {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:listLimit], ", "), len(items)-listLimit)
}

// Ranges lists ascending numbers, with consecutive ones as a range, as in "0-3, 8".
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
		parts = append(parts, part)
		first = last + 1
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

// Line replaces line breaks and other unprintable characters with spaces.
// Text from a file or another host then stays on one line, and cannot send commands to a terminal.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}
