package flightrecorder

import (
	"fmt"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// dump is what the pickle and the JSON have in common.
type dump struct {
	version string
	// configs is keyed by a group's name, and statuses by its id within the process.
	configs  map[string]config
	statuses map[int64]status
	entries  []entry
}

type config struct {
	description string
	// ranks is a list written as text, such as "[0, 2]".
	ranks string
}

// status has the numbers of the last launch that a group's watchdog was given, and that it saw end. Each is -1 before
// the first. After a send or a receive, recent versions give a number from that count instead.
type status struct{ enqueued, completed int64 }

// entry is one operation, or the end of a coalesced launch.
type entry struct {
	// id counts the process's entries from 0, and starts again when the buffer is reset.
	id int64

	groupID                     int64
	groupName, groupDescription string
	// collectives and transfers count the group's launches so far: of collectives, and of sends and receives.
	// operations counts the calls of both kinds, of which a coalesced launch has several.
	collectives, transfers, operations int64

	// title is such as "nccl:all_reduce" or "nccl:send 1->2".
	title           string
	inputs, outputs tensors

	state string
	// retired says that PyTorch has stopped watching the operation.
	retired bool
	// The times are nanoseconds since 1970, or 0.
	created, started, completed int64
	durationMS                  float64
	timeoutMS                   int64

	// frames decodes the stack, which few entries need. It is nil if there is none.
	frames func() []result.Frame
}

// missing stands for a count that an entry does not have.
const missing = -1

func (d *dump) validate() error {
	if d.version == "" || d.configs == nil && d.entries == nil {
		return errNoDump
	}
	if strings.HasPrefix(d.version, "1.") {
		return fmt.Errorf("its version is %.20q, and dumps are read from version 2 on", d.version)
	}
	for i := range d.entries {
		e := &d.entries[i]
		if e.title == "" || min(e.id, e.collectives, e.transfers, e.operations) < 0 {
			return incompleteEntry(i)
		}
	}
	return nil
}

func incompleteEntry(index int) error {
	return fmt.Errorf("entry %d lacks one of profiling_name, record_id, op_id, collective_seq_id and p2p_seq_id", index)
}
