package nccllog

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/environ"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

// CaptureChoice runs work with NCCL logging its decisions, which is too slow for work that is timed. It gives how the
// last operation was run, the transports that were connected, and work's error.
//
// With a nil log, or an NCCL that cannot change its level, it runs work and learns nothing.
func (l *Log) CaptureChoice(work func() error) (result.Choice, []string, error) {
	library, err := collectives.Load("")
	if l == nil || err != nil || !nccl.CanResetLog(library.Path) {
		return result.Choice{}, nil, work()
	}

	l.setLevel(library.Path, levelInfo)
	defer l.setLevel(library.Path, levelWarn)

	err = work()
	text := l.Drain()
	return lastChoiceIn(text), transportsIn(text), err
}

// setLevel changes how much the loaded NCCL logs. The threads of MPI, CUDA and NCCL are running, so it cannot use
// os.Setenv.
func (l *Log) setLevel(libraryPath, level string) {
	l.reopen(func() {
		// This fails only if something else has replaced the variable. The level then stays, and no choice is logged.
		_ = environ.Set(levelVariable, level)
		nccl.ResetLog(libraryPath)
	})
}

// choiceLine matches how NCCL ran an operation: by an algorithm and protocol, by a kernel for symmetric memory, or by
// the copy engines.
var choiceLine = regexp.MustCompile(`\[(?P<engine>Copy Engine|Hierarchical CE)\]: \d+ Bytes ->|Bytes -> (?:` +
	`Algo (?P<algorithm>\w+) proto (?P<protocol>\w+) channel\{Lo\.\.Hi\}=\{(?P<low>\d+)\.\.(?P<high>\d+)\}|` +
	`Kernel (?P<kernel>\w+) nchannels (?P<channels>\d+))`)

func lastChoiceIn(log string) result.Choice {
	matches := choiceLine.FindAllStringSubmatch(log, -1)
	if len(matches) == 0 {
		return result.Choice{}
	}

	last := matches[len(matches)-1]
	text := func(group string) string { return last[choiceLine.SubexpIndex(group)] }
	number := func(group string) int {
		n, _ := strconv.Atoi(text(group)) // The pattern allows only digits.
		return n
	}

	if engine := text("engine"); engine != "" {
		return result.Choice{Algorithm: strings.ReplaceAll(strings.ToLower(engine), " ", "_")}
	}
	if text("kernel") != "" {
		return result.Choice{Algorithm: "symmetric", Protocol: text("kernel"), Channels: number("channels")}
	}
	return result.Choice{
		Algorithm: strings.ToLower(text("algorithm")),
		Protocol:  strings.ToLower(text("protocol")),
		Channels:  number("high") - number("low") + 1,
	}
}

// transportLine matches a connection, such as "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/3(1)/GDRDMA".
var transportLine = regexp.MustCompile(`Channel \d+.* via ((?:P2P|SHM|NET|COLLNET)/[A-Za-z][\w ]*\w)(\S*/GDRDMA)?`)

// transportsIn lists the transports of a log's connections once each, without their device numbers.
func transportsIn(log string) []string {
	var transports []string
	for _, match := range transportLine.FindAllStringSubmatch(log, -1) {
		transport, gpuDirect := match[1], match[2] != ""
		if gpuDirect {
			transport += "/GDRDMA"
		}
		if !slices.Contains(transports, transport) {
			transports = append(transports, transport)
		}
	}
	return transports
}
