package nccltests

import (
	"regexp"
	"strings"
)

var (
	colour = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")
	// Open MPI tags each piece that it forwards, also in the middle of a line, and may put the date first.
	streamTag = regexp.MustCompile(`(\w{3} \w{3} +\d+ [\d:]{8} \d{4})?(\[[^\]]*\])*<std(out|err)>:`)
	// What srun, MPICH, pdsh, kubectl, Docker Compose and loggers put before a line.
	prefixes = regexp.MustCompile(`^(\s*(\[[^\]]*\]:?|\d{4}-\d\d-\d\d[T ][\d:.,]+(Z|[+-][\d:]+)?|[\w.-]+:(\s|$)|[\w.-]+ +\|))+`)
	// The end of what precedes NCCL's own words: process, thread, device, and for a warning its place in the source.
	logSource = regexp.MustCompile(`:\d+:\d+ (\[-?\d+\] )?(\S+ )*$`)
	logTime   = regexp.MustCompile(`\[[^\]]*\] *$`)
	hostName  = regexp.MustCompile(`[A-Za-z][\w.-]*$`)
	failure   = regexp.MustCompile(`(: Test (NCCL failure|CUDA failure|timeout)| pid \d+: Test failure).*`)
)

// longestLine is more than any line of nccl-tests, with its prefixes.
const longestLine = 1024

// undecorate takes away what a launcher or terminal added to a line.
func undecorate(line string) string {
	line = line[:min(len(line), longestLine)]
	if strings.Contains(line, "\x1b") {
		line = colour.ReplaceAllString(line, "")
	}
	if strings.Contains(line, "<std") {
		line = streamTag.ReplaceAllString(line, "")
	}
	return strings.TrimSpace(line[len(prefixes.FindString(line)):])
}

// withoutLog takes away a line of NCCL's log, which may be stuck to the end of half a row.
func withoutLog(line string, hosts map[string]bool) string {
	before, after, found := strings.Cut(line, "NCCL ")
	if !found || !strings.HasPrefix(after, "INFO") && !strings.HasPrefix(after, "WARN") && !strings.HasPrefix(after, "CALL") {
		return line
	}
	// Most are alone on their line, and logs hold millions.
	if first, _, _ := strings.Cut(before, " "); strings.Contains(first, ":") {
		return ""
	}
	at := logSource.FindStringIndex(before)
	if at == nil {
		return ""
	}
	return logTime.ReplaceAllString(withoutHost(before[:at[0]], hosts), "")
}

// withoutHost prefers the job's own hosts, since a name that starts with a digit runs into the number before it.
func withoutHost(text string, hosts map[string]bool) string {
	for at := strings.LastIndex(text, " ") + 1; at < len(text); at++ {
		if hosts[text[at:]] {
			return text[:at]
		}
	}
	text = hostName.ReplaceAllString(text, "")
	if strings.HasSuffix(text, "N/") {
		return text + "A"
	}
	return text
}
