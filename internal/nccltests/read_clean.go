package nccltests

import (
	"iter"
	"regexp"
	"strings"
)

// longestLine is far longer than any line of nccl-tests with its prefix. A longer one is read as several.
const longestLine = 64 << 10

var (
	colourPattern = regexp.MustCompile(`(\x1b|\\u001[bB])\[[0-9;]*[A-Za-z]`)
	// streamTagPattern matches the tag of Open MPI, which can fall in the middle of a number.
	streamTagPattern = regexp.MustCompile(`(\w{3} \w{3} +\d+ [\d:]{8} \d{4})?(\[[^\]]*\])*<std(out|err)>:`)
	// unescape undoes the quoting of a collector that keeps the text in JSON strings.
	unescape = strings.NewReplacer(`\n`, "\n", `\r`, "\n", `\t`, "\t").Replace
	// clockPattern matches a time of day, or a count of seconds.
	clockPattern = regexp.MustCompile(`\d\d?:\d\d:\d\d([.,]\d+)?|\d+\.\d{4,}|\d{10,}`)
)

// cleanLines yields the lines of a log, without what terminals and launchers put inside them.
func cleanLines(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := unescape(text); rest != ""; {
			end := min(len(rest), longestLine)
			if at := strings.IndexAny(rest[:end], "\r\n"); at >= 0 {
				end = at + 1
			}
			if !yield(clean(rest[:end])) {
				return
			}
			rest = rest[end:]
		}
	}
}

func clean(line string) string {
	if strings.Contains(line, "\x1b") || strings.Contains(line, `\u001`) {
		line = colourPattern.ReplaceAllString(line, "")
	}
	if strings.Count(line, "<std") > 1 {
		if first := streamTagPattern.FindStringIndex(line); first != nil {
			line = line[:first[1]] + streamTagPattern.ReplaceAllString(line[first[1]:], "")
		}
	}
	return line
}

// labelOf reduces what stands before a line of nccl-tests to the part that may tell who printed it.
func labelOf(prefix string) string {
	return clockPattern.ReplaceAllString(strings.Trim(prefix, "# "), "")
}

// stripHost removes the start of a message of NCCL's log, "host:pid:thread", from a field that it was glued to.
// It takes the job's own hosts, since no pattern can tell where a name that starts with a digit begins.
func stripHost(field string, hosts map[string]bool) string {
	const longestField = 16
	before, _, found := strings.Cut(field, ":")
	if !found {
		return field
	}
	for end := 1; end < min(len(before), longestField); end++ {
		if hosts[before[end:]] {
			return before[:end]
		}
	}
	return field
}
