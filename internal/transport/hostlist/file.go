package hostlist

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// MaxFileBytes is the most text that ReadFile takes. It leaves a long line for each of MaxHosts.
const MaxFileBytes = 16 << 20

// slotCount matches what mpirun's host files say after a name.
var slotCount = regexp.MustCompile(`(?i)\s(slots|max[-_]slots)\s*=\s*\d+\b`)

// ReadFile gives the hosts that a file or a pipe names, in the order written. Each line holds lists as Expand reads
// them, and a # starts a comment. mpirun's slot counts, as in "gpu01 slots=8", are ignored.
func ReadFile(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxFileBytes {
		return nil, fmt.Errorf("%s: a file of hosts holds at most %s", path, human.Bytes(MaxFileBytes))
	}

	hosts, err := parseLines(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hosts, nil
}

func parseLines(text string) ([]string, error) {
	// A comment would otherwise run past a lone carriage return, and hide the hosts after it.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)

	var all hostSet
	number := 0
	for line := range strings.SplitSeq(text, "\n") {
		number++
		list, _, _ := strings.Cut(line, "#")
		if err := all.addList(slotCount.ReplaceAllString(list, " ")); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	return all.result()
}
