package human

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// HostList writes hosts as SLURM does, such as "gpu[003,017-020],login1", and says how many it left out so as to stay
// within width bytes. It names the first host or range even if that is too long.
func HostList(hosts []string, width int) (list string, omitted int) {
	ranges := hostRanges(hosts)
	fit := 0
	for fit < len(ranges) && (fit == 0 || len(joinRanges(ranges[:fit+1])) <= width) {
		fit++
	}
	for _, r := range ranges[fit:] {
		omitted += r.count
	}
	return Line(joinRanges(ranges[:fit])), omitted
}

// HostListWithin is HostList as one text, which ends with the number of hosts that it left out, if any.
func HostListWithin(hosts []string, width int) string {
	list, omitted := HostList(hosts, width)
	if omitted > 0 {
		list += fmt.Sprintf(" and %d more", omitted)
	}
	return list
}

// hostRange is some hosts whose names differ only in their last number, which counts up from first to last.
// A name with no number is a range of its own, with only a prefix.
type hostRange struct {
	prefix, suffix string
	first, last    string
	count          int
}

// hostRanges returns each host once, in as few ranges as it can.
func hostRanges(hosts []string) []hostRange {
	singles := make([]hostRange, len(hosts))
	for i, host := range hosts {
		singles[i] = splitHost(host)
	}
	slices.SortFunc(singles, func(a, b hostRange) int {
		return cmp.Or(
			cmp.Compare(a.prefix, b.prefix),
			cmp.Compare(a.suffix, b.suffix),
			cmp.Compare(len(a.first), len(b.first)),
			cmp.Compare(a.first, b.first))
	})

	var ranges []hostRange
	for _, host := range slices.Compact(singles) {
		if at := len(ranges) - 1; at >= 0 && ranges[at].isLike(host) && ranges[at].next() == host.first {
			ranges[at].last = host.last
			ranges[at].count++
		} else {
			ranges = append(ranges, host)
		}
	}
	return ranges
}

func splitHost(name string) hostRange {
	const digits = "0123456789"
	end := strings.LastIndexAny(name, digits) + 1
	prefix := strings.TrimRight(name[:end], digits)
	number := name[len(prefix):end]
	if _, err := strconv.ParseUint(number, 10, 62); err != nil {
		return hostRange{prefix: name, count: 1}
	}
	return hostRange{prefix: prefix, suffix: name[end:], first: number, last: number, count: 1}
}

// isLike reports whether two ranges can share a pair of brackets.
func (r hostRange) isLike(other hostRange) bool {
	return r.first != "" && other.first != "" && r.prefix == other.prefix && r.suffix == other.suffix
}

// next returns the number that follows the range, padded as its first is.
func (r hostRange) next() string {
	last, _ := strconv.ParseUint(r.last, 10, 62) // splitHost has checked it.
	return fmt.Sprintf("%0*d", len(r.first), last+1)
}

func joinRanges(ranges []hostRange) string {
	var items []string
	for len(ranges) > 0 {
		alike := 1
		for alike < len(ranges) && ranges[0].isLike(ranges[alike]) {
			alike++
		}
		items = append(items, ranges[0].prefix+joinNumbers(ranges[:alike])+ranges[0].suffix)
		ranges = ranges[alike:]
	}
	return strings.Join(items, ",")
}

func joinNumbers(ranges []hostRange) string {
	if len(ranges) == 1 && ranges[0].count == 1 {
		return ranges[0].first
	}
	numbers := make([]string, len(ranges))
	for i, r := range ranges {
		numbers[i] = r.first
		if r.count > 1 {
			numbers[i] += "-" + r.last
		}
	}
	return "[" + strings.Join(numbers, ",") + "]"
}
