package main

import (
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

var coverageText = regexp.MustCompile(`(?:^|\t)coverage: ([\d.]+)% of statements`)

// minimum is the least share of a package's statements that its tests must reach.
type minimum struct {
	importPath string
	percent    float64
}

// cutMinimums takes each -min-cover out of args, and returns the rest for go test. Package flag cannot do this, as it
// refuses the flags that it does not know.
func cutMinimums(args []string) (minimums []minimum, rest []string, err error) {
	for i := 0; i < len(args); i++ {
		name, value, hasValue := strings.Cut(args[i], "=")
		if name != "-min-cover" && name != "--min-cover" {
			rest = append(rest, args[i])
			continue
		}
		if !hasValue && i+1 < len(args) {
			i++
			value = args[i]
		}
		m, err := parseMinimum(value)
		if err != nil {
			return nil, nil, fmt.Errorf("-min-cover %q: %w", value, err)
		}
		minimums = append(minimums, m)
	}
	return minimums, rest, nil
}

// parseMinimum reads PACKAGE=PERCENT.
func parseMinimum(text string) (minimum, error) {
	pkg, number, _ := strings.Cut(text, "=")
	percent, err := strconv.ParseFloat(number, 64)
	isPercentage := err == nil && percent >= 0 && percent <= 100
	if pkg == "" || !isPercentage {
		return minimum{}, errors.New("write a package and a percentage, as in ./collectives=70")
	}

	// The events of go test name a package by its import path, not by its folder.
	listing, err := exec.Command("go", "list", "-e", "-find", pkg).Output()
	if err != nil {
		return minimum{}, fmt.Errorf("go list: %w", err)
	}
	paths := strings.Fields(string(listing))
	if len(paths) != 1 {
		return minimum{}, fmt.Errorf("it names %d packages: name one", len(paths))
	}
	return minimum{importPath: paths[0], percent: percent}, nil
}

// check fails unless coverage, which is keyed by import path, reaches the minimum.
func (m minimum) check(coverage map[string]float64) error {
	percent, reported := coverage[m.importPath]
	if !reported {
		return fmt.Errorf("go test reported no coverage for %s: test that package, with -cover", m.importPath)
	}
	if percent < m.percent {
		return fmt.Errorf("the coverage of %s is %v%%, below the minimum of %v%%", m.importPath, percent, m.percent)
	}
	return nil
}

// parseCoverage returns the percentage in a line of go test's output, if the line reports coverage.
func parseCoverage(line string) (percent float64, ok bool) {
	match := coverageText.FindStringSubmatch(line)
	if match == nil {
		return 0, false
	}
	percent, err := strconv.ParseFloat(match[1], 64)
	return percent, err == nil
}
