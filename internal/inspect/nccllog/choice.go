package nccllog

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// CaptureChoice runs work with NCCL's log turned up, which would slow timed work. It gives how the last operation ran, and
// the transports that were connected. It learns nothing with a nil log, or an NCCL that cannot change its level.
func (l *Log) CaptureChoice(work func() error) (result.Choice, []string, error) {
	library, err := collectives.Load("")
	if l == nil || err != nil || !nccl.CanResetLog(library.Path) {
		return result.Choice{}, nil, work()
	}
	setLevel := func(level string) {
		l.reopen(func() {
			_ = os.Setenv("NCCL_DEBUG", level) // the name is valid
			nccl.ResetLog(library.Path)
		})
	}
	setLevel("INFO")
	err = work()
	choice, transports := choicesIn(l.Drain())
	setLevel("WARN")
	return choice, transports, err
}

var (
	choiceLine    = regexp.MustCompile(`Bytes -> (?:Algo (\w+) proto (\w+) channel\{Lo\.\.Hi\}=\{(\d+)\.\.(\d+)\}|Kernel (\w+) nchannels (\d+))`)
	transportLine = regexp.MustCompile(`Channel \d+.* via ((?:P2P|SHM|NET|COLLNET)/[A-Za-z][\w ]*\w)(\S*/GDRDMA)?`)
)

func choicesIn(log string) (choice result.Choice, transports []string) {
	number := func(text string) int {
		n, _ := strconv.Atoi(text) // digits
		return n
	}
	for _, m := range choiceLine.FindAllStringSubmatch(log, -1) {
		choice = result.Choice{Algorithm: strings.ToLower(m[1]), Protocol: strings.ToLower(m[2]), Channels: number(m[4]) - number(m[3]) + 1}
		if m[5] != "" {
			choice = result.Choice{Algorithm: "symmetric", Protocol: m[5], Channels: number(m[6])}
		}
	}
	for _, m := range transportLine.FindAllStringSubmatch(log, -1) {
		if m[2] != "" {
			m[1] += "/GDRDMA"
		}
		if !slices.Contains(transports, m[1]) {
			transports = append(transports, m[1])
		}
	}
	return choice, transports
}
