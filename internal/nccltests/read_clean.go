package nccltests

import (
	"regexp"
	"strings"
)

// longestLine is longer than any line of nccl-tests with its prefixes. The rest of a line is ignored.
const longestLine = 1024

// These patterns match what launchers and terminals add to a line.
var (
	colourPattern = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")
	// Open MPI tags each piece that it forwards, also in the middle of a line, and may put the date first.
	streamTagPattern = regexp.MustCompile(`(\w{3} \w{3} +\d+ [\d:]{8} \d{4})?(\[[^\]]*\])*<std(out|err)>:`)
	prefixPattern    = regexp.MustCompile(`^(\s*(` + strings.Join([]string{
		`\[[^\]]*\]:?`, // "[0]", from MPICH or kubectl
		`\d{4}-\d\d-\d\d[T ][\d:.,]+(Z|[+-][\d:]+)?`, // a logger's timestamp
		`[\w.-]+:(\s|$)`, // "0: " or "node01: ", from srun or pdsh
		`[\w.-]+ +\|`,    // "launcher-1 |", from Docker Compose
	}, "|") + `))+`)
)

// These patterns match the start of a line of NCCL's log, as in "[time] host:pid:thread [device] NCCL INFO".
// They are anchored at the end, and are removed from right to left.
var (
	// logSourcePattern matches the process, the thread, the device and, in a warning, the place in NCCL's source.
	logSourcePattern = regexp.MustCompile(`:\d+:\d+ (\[-?\d+\] )?(\S+ )*$`)
	logHostPattern   = regexp.MustCompile(`[A-Za-z][\w.-]*$`)
	logTimePattern   = regexp.MustCompile(`\[[^\]]*\] *$`)
)

// stripLauncher removes what a launcher or a terminal added to a line.
func stripLauncher(line string) string {
	line = line[:min(len(line), longestLine)]
	if strings.Contains(line, "\x1b") {
		line = colourPattern.ReplaceAllString(line, "")
	}
	if strings.Contains(line, "<std") {
		line = streamTagPattern.ReplaceAllString(line, "")
	}
	prefix := prefixPattern.FindString(line)
	return strings.TrimSpace(line[len(prefix):])
}

// stripNCCLLog removes a message of NCCL's log from a line, and returns the piece of a row that came before it, if any.
func stripNCCLLog(line string, hosts map[string]bool) string {
	before, after, found := strings.Cut(line, "NCCL ")
	if !found || !startsWithLogLevel(after) {
		return line
	}

	// Logs hold millions of messages, most of them alone on their line. This spares those the patterns.
	firstWord, _, _ := strings.Cut(before, " ")
	if strings.Contains(firstWord, ":") {
		return ""
	}

	source := logSourcePattern.FindStringIndex(before)
	if source == nil {
		return ""
	}
	before = stripHost(before[:source[0]], hosts)
	return logTimePattern.ReplaceAllString(before, "")
}

func startsWithLogLevel(text string) bool {
	return strings.HasPrefix(text, "INFO") || strings.HasPrefix(text, "WARN") || strings.HasPrefix(text, "CALL")
}

// stripHost removes the host's name from the end of text, where it may follow a figure with no space between.
// It tries the job's own hosts first, since no pattern can tell where a name that starts with a digit begins.
func stripHost(text string, hosts map[string]bool) string {
	lastWord := strings.LastIndex(text, " ") + 1
	for start := lastWord; start < len(text); start++ {
		if hosts[text[start:]] {
			return text[:start]
		}
	}

	text = logHostPattern.ReplaceAllString(text, "")
	if strings.HasSuffix(text, "N/") {
		return text + "A" // The pattern took the A of "N/A" for the start of the name.
	}
	return text
}
