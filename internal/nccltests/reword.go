package nccltests

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// rewordings take out of a message the words by which scripts find their way in nccl-tests' output. The word after
// " on " is taken for a node to drain, and a line with "bandwidth" or "out-of-place" for the footer or the heading.
// They match only whole words, and so no part of a path, a host's name or a variable.
var rewordings = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`\b(go|goes|going|went|left|turn|turned|so) on `), "$1-on "},
	{regexp.MustCompile(`([\d")\x00]|\.\w+) on `), "$1 at "},
	{regexp.MustCompile(` on( |$)`), " upon$1"},
	{wholeWord(`bus bandwidth`), "${1}busbw$2"},
	{wholeWord(`(?i:bandwidth)`), "${1}throughput$2"},
	{wholeWord(`out-of-place`), "${1}out of place$2"},
}

func wholeWord(word string) *regexp.Regexp {
	return regexp.MustCompile(`((?:^|\s)[(\[]?)` + word + `(s?[)\],.:;]*(?:\s|$))`)
}

// byteCount matches a size by which a script could look for a row.
var byteCount = regexp.MustCompile(`\b(\d{4,18}) [Bb]ytes\b`)

// quotedValue matches a value that a message quotes from a file or from another rank's variables.
var quotedValue = regexp.MustCompile(`\B"(?:[^"\\]|\\.)*"\B`)

// Rewording makes messages that no script can take for a part of the results. It leaves the user's own text as it is,
// since a path or a value that is altered cannot be found again.
type Rewording struct {
	// given is the user's text that would otherwise be altered, longest first.
	given []string
}

// NewRewording takes the command line and the environment, which hold the user's text.
func NewRewording(args, environ []string) Rewording {
	var given []string
	for _, arg := range args {
		_, value, _ := strings.Cut(arg, "=")
		given = append(given, arg, value)
		if len(arg) > 2 && arg[0] == '-' { // The value may be glued to a short option.
			given = append(given, arg[2:])
		}
	}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "NCCL") || strings.HasPrefix(value, "/") {
			given = append(given, value)
		}
	}
	given = slices.DeleteFunc(given, func(text string) bool { return rewordAll(text) == text })
	slices.SortFunc(given, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return Rewording{given: given}
}

// apply sets the user's text aside behind numbered marks, and rewords the rest.
func (r Rewording) apply(message string) string {
	var marks []string
	setAside := func(text string) string {
		mark := fmt.Sprintf("\x00%d\x00", len(marks))
		marks = append(marks, mark, text)
		return mark
	}
	message = quotedValue.ReplaceAllStringFunc(message, setAside)
	for _, text := range r.given {
		message = strings.ReplaceAll(message, text, setAside(text))
	}
	return strings.NewReplacer(marks...).Replace(rewordAll(message))
}

func rewordAll(text string) string {
	for _, r := range rewordings {
		for r.pattern.MatchString(text) { // Two matches may share a space.
			text = r.pattern.ReplaceAllString(text, r.replacement)
		}
	}
	return byteCount.ReplaceAllStringFunc(text, func(count string) string {
		size, _ := strconv.ParseInt(byteCount.FindStringSubmatch(count)[1], 10, 64) // Eighteen digits always fit.
		return human.Bytes(size)
	})
}

// Logs gives a writer that rewords the text in log events. Every write must be one whole event, in JSON.
func (r Rewording) Logs(out io.Writer) io.Writer { return rewordedLogs{r, out} }

type rewordedLogs struct {
	rewording Rewording
	out       io.Writer
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func (w rewordedLogs) Write(event []byte) (int, error) {
	reworded := jsonString.ReplaceAllFunc(event, func(quoted []byte) []byte {
		var text string
		if json.Unmarshal(quoted, &text) != nil {
			return quoted
		}
		encoded, _ := json.Marshal(w.rewording.apply(text)) // A string always encodes.
		return encoded
	})
	if _, err := w.out.Write(reworded); err != nil {
		return 0, err
	}
	return len(event), nil
}
