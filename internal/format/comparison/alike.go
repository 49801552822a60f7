package comparison

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// NotComparable is the kind of the finding which says that two runs differ too much to be compared.
const NotComparable = "not_comparable"

// mismatches lists what two files are known to differ in, of that which makes their figures mean different things.
// What a file does not record is not known to differ.
func mismatches(before, after runfile.File) []Difference {
	var found []Difference
	earlier, later := backendsOf(before), backendsOf(after)
	if len(earlier) > 0 && len(later) > 0 && !slices.Equal(earlier, later) {
		found = append(found, Difference{What: "back end", Before: human.List(earlier), After: human.List(later)})
	}

	// Files of several job sizes are compared at the sizes that they share.
	earlier, later = jobSizesOf(before), jobSizesOf(after)
	shareASize := slices.ContainsFunc(earlier, func(size string) bool { return slices.Contains(later, size) })
	if len(earlier) > 0 && len(later) > 0 && !shareASize {
		found = append(found, Difference{What: "ranks", Before: human.List(earlier), After: human.List(later)})
	}
	return found
}

func backendsOf(file runfile.File) []string {
	var backends []string
	for _, run := range file.Runs {
		if run.Backend != "" {
			backends = append(backends, run.Backend)
		}
	}
	slices.Sort(backends)
	return slices.Compact(backends)
}

func jobSizesOf(file runfile.File) []string {
	var sizes []string
	for _, run := range file.Runs {
		if size := strconv.Itoa(len(run.Ranks)); len(run.Ranks) > 0 && !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

// notComparable returns the error for a comparison that the mismatches rule out.
func notComparable(before, after runfile.File, mismatches []Difference) result.Finding {
	var parts []string
	for _, d := range mismatches {
		parts = append(parts, fmt.Sprintf("%s (%s, was %s)", d.What, d.After, d.Before))
	}
	f := newFinding(result.Error, NotComparable, "%s is not comparable with %s: they differ in %s",
		after.Name, before.Name, strings.Join(parts, " and "))
	f.Fix = "take a baseline from a job of the same shape, or give --allow-different to compare anyway"
	f.Action = result.Configure
	return f
}
