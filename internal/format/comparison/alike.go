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
	was, is := jobSizesOf(before), jobSizesOf(after)
	mayBeShared := func(size jobSize) bool { return slices.ContainsFunc(is, size.mayEqual) }
	if len(was) > 0 && len(is) > 0 && !slices.ContainsFunc(was, mayBeShared) {
		found = append(found, Difference{What: "ranks", Before: describeSizes(was), After: describeSizes(is)})
	} else if was, is := groupSizesOf(before), groupSizesOf(after); areKnownToDiffer(was, is) {
		found = append(found, Difference{What: "ranks in a group", Before: human.List(was), After: human.List(is)})
	}
	return found
}

// groupSizesOf lists how many ranks the communicators of each run had. An empty text stands for an unknown number.
func groupSizesOf(file runfile.File) []string {
	var sizes []string
	for _, run := range file.Runs {
		sizes = append(sizes, describeCommunicators(run, func(ranks []result.Rank) string {
			return strconv.Itoa(len(ranks))
		}))
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

func areKnownToDiffer(was, is []string) bool {
	isShared := func(text string) bool { return slices.Contains(is, text) }
	return !slices.Contains(was, "") && !slices.Contains(is, "") && !slices.ContainsFunc(was, isShared)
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

// jobSize is a run's number of ranks.
type jobSize struct {
	ranks int
	// orMore says that a log's list of ranks stops short, so that its figures give only the fewest that it had.
	orMore bool
}

func (s jobSize) mayEqual(other jobSize) bool {
	return s.ranks == other.ranks || s.orMore && s.ranks < other.ranks || other.orMore && other.ranks < s.ranks
}

func jobSizesOf(file runfile.File) []jobSize {
	var sizes []jobSize
	for _, run := range file.Runs {
		if len(run.Ranks) == 0 {
			continue
		}
		listsSome := slices.ContainsFunc(run.Ranks, func(rank result.Rank) bool { return !rank.Unlisted })
		size := jobSize{ranks: len(run.Ranks), orMore: listsSome && run.Ranks[len(run.Ranks)-1].Unlisted}
		if !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

func describeSizes(sizes []jobSize) string {
	texts := make([]string, len(sizes))
	for i, size := range sizes {
		texts[i] = strconv.Itoa(size.ranks)
		if size.orMore {
			texts[i] += " or more"
		}
	}
	return human.List(texts)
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
