package nccltests

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	integerPrefix = regexp.MustCompile(`^(?i)[+-]?(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]*)`)
	// realPrefix captures the digits and the exponent of a hexadecimal number, and nothing of a decimal one.
	realPrefix = regexp.MustCompile(
		`^(?i)[+-]?(?:(0x[0-9a-f]+\.?[0-9a-f]*)(p[+-]?\d+)?|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)`)
)

// leadingInteger reads text as C's strtol does with base 0. It ignores what follows the number.
func leadingInteger(text string) (n int64, found bool) {
	digits := integerPrefix.FindString(strings.TrimSpace(text))
	n, _ = strconv.ParseInt(digits, 0, 64) // Like C, it gives 0 for no digits, and the limit on overflow.
	return n, digits != ""
}

// leadingReal reads a finite number from the start of text as C's strtod does, and returns the rest.
func leadingReal(text string) (x float64, rest string, found bool) {
	text = strings.TrimSpace(text)
	match := realPrefix.FindStringSubmatch(text)
	if match == nil {
		return 0, text, false
	}

	number := match[0]
	if hexadecimal, exponent := match[1], match[2]; hexadecimal != "" && exponent == "" {
		number += "p0" // Go needs the exponent that C lets one leave out.
	}
	x, err := strconv.ParseFloat(number, 64)
	return x, strings.TrimSpace(text[len(match[0]):]), err == nil
}

// wholeReal reads text that must be a number and nothing else.
func wholeReal(text string) (float64, bool) {
	x, rest, found := leadingReal(text)
	return x, found && rest == ""
}

var sizeUnits = map[byte]float64{'k': 1 << 10, 'm': 1 << 20, 'g': 1 << 30}

// parseSize reads a real number and a unit, of which only the first letter counts.
func parseSize(text string) (int64, error) {
	bytes, unit, valid := leadingReal(text)
	if valid && unit != "" {
		var factor float64
		factor, valid = sizeUnits[strings.ToLower(unit)[0]]
		bytes *= factor
	}
	if !valid || bytes < 0 || bytes >= math.MaxInt64 {
		return 0, errors.New("a size is a number of bytes, with K, M or G for powers of 1024, such as 8, 64K or 1.5G")
	}
	return int64(bytes), nil
}
