package nccltests

import (
	"io"
	"regexp"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// rewordings take out of a message the words by which scripts find their way in nccl-tests' output. The word after
// " on " is taken for a node to drain, and a line with "bandwidth" or "out-of-place" for the footer or the heading.
var rewordings = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`\b(go|goes|going|went|left|turn|turned|so) on `), "$1-on "},
	{regexp.MustCompile(`([\d")]|\.\w+) on `), "$1 at "},
	{regexp.MustCompile(` on\b( |$)`), " upon$1"},
	{regexp.MustCompile(`bus bandwidth`), "busbw"},
	{regexp.MustCompile(`(?i)bandwidth`), "throughput"},
	{regexp.MustCompile(`out-of-place`), "out of place"},
}

// byteCount matches a size by which a script could look for a row.
var byteCount = regexp.MustCompile(`\b(\d{4,18}) [Bb]ytes\b`)

// reword gives a message that no script can take for a part of the results.
func reword(message string) string {
	for _, r := range rewordings {
		for r.pattern.MatchString(message) { // Two matches may share a space.
			message = r.pattern.ReplaceAllString(message, r.replacement)
		}
	}
	return byteCount.ReplaceAllStringFunc(message, func(count string) string {
		bytes, _ := strconv.ParseInt(byteCount.FindStringSubmatch(count)[1], 10, 64) // Eighteen digits always fit.
		return human.Bytes(bytes)
	})
}

// Reworded gives a writer that rewords each message as failures are. Every write must be a whole message.
func Reworded(out io.Writer) io.Writer { return rewordedWriter{out} }

type rewordedWriter struct{ out io.Writer }

func (w rewordedWriter) Write(message []byte) (int, error) {
	if _, err := io.WriteString(w.out, reword(string(message))); err != nil {
		return 0, err
	}
	return len(message), nil
}
