// Package nccllog captures NCCL's warnings, so that a failure shows its cause without another run under NCCL_DEBUG.
// Only the command uses it: a program that uses the library decides for itself where NCCL logs.
package nccllog

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
)

const (
	// The first warnings hold the cause; later ones are mostly its echo on the way up.
	keptWarnings = 4
	maxWarning   = 600
	maxDrain     = 16 << 20
)

// Log is NCCL's one log sink, pointed at a file in memory that goes when the process does.
type Log struct {
	mutex    sync.Mutex
	file     *os.File
	read     int64
	warnings []string
}

// Capture takes NCCL's log, unless the user has a use for it. Call it before any thread that may read the environment starts.
// Without a log, errors still carry NCCL's last warning.
func Capture(sources ncclenv.Sources) *Log {
	if ncclenv.SetForAnyVersion(sources, "NCCL_DEBUG", "NCCL_DEBUG_FILE") {
		return nil
	}
	// Not /proc/self, by which a child that inherits the variable would empty a file of its own.
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return nil
	}
	fd, err := unix.MemfdCreate("nccl-log", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	l := &Log{file: os.NewFile(uintptr(fd), fmt.Sprintf("/proc/%s/fd/%d", self, fd))}
	for name, value := range map[string]string{"NCCL_DEBUG": "WARN", "NCCL_DEBUG_SUBSYS": "INIT,TUNING", "NCCL_DEBUG_FILE": l.file.Name()} {
		_ = os.Setenv(name, value) // the names are valid
	}
	return l
}

// Drain gives the whole lines that NCCL has written since the last call, and keeps the warnings among them.
func (l *Log) Drain() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.drain()
}

func (l *Log) drain() string {
	data, _ := io.ReadAll(io.NewSectionReader(l.file, l.read, maxDrain))
	text := string(data)
	text = text[:strings.LastIndexByte(text, '\n')+1]
	l.read += int64(len(text))
	for _, warning := range warningsIn(text) {
		if len(l.warnings) < keptWarnings && !slices.Contains(l.warnings, warning) {
			l.warnings = append(l.warnings, warning)
		}
	}
	return text
}

// reopen runs something that has NCCL open its file again, which empties it.
func (l *Log) reopen(reset func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.drain()
	reset()
	_ = l.file.Truncate(0) // NCCL does so only at its next line
	l.read = 0
}

// TakeWarnings gives the first few different warnings since the last call. A nil log has none.
func (l *Log) TakeWarnings() []string {
	if l == nil {
		return nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.drain()
	taken := l.warnings
	l.warnings = nil
	return taken
}

var otherEntry = regexp.MustCompile(`^$|NCCL (INFO|TRACE|CALL) |^NCCL version `)

// warningsIn strips each warning of its time, host and source line, and joins one of several lines.
func warningsIn(text string) []string {
	var warnings []string
	open := false
	for line := range strings.SplitSeq(text, "\n") {
		if _, message, found := strings.Cut(line, " NCCL WARN "); found {
			warnings, open = append(warnings, message), true
		} else if open = open && !otherEntry.MatchString(line) && len(warnings[len(warnings)-1]) < maxWarning; open {
			warnings[len(warnings)-1] += " " + line
		}
	}
	for i, warning := range warnings {
		warnings[i] = strings.Join(strings.Fields(warning[:min(len(warning), maxWarning)]), " ")
	}
	return warnings
}
