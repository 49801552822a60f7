package job

import (
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// standardOutput is the name of stdout among the writes in progress.
const standardOutput = "standard output"

// writes lists the writes in progress, so that a stall in one is neither silent nor put down to the network.
type writes struct {
	log zerolog.Logger
	// mayBePaged says that a user who reads stdout in a pager may keep it waiting.
	mayBePaged bool

	mutex sync.Mutex
	names []string
}

// begin adds a write to the list, until end is called. It warns if that takes long.
func (w *writes) begin(name string) (end func()) {
	warning := time.AfterFunc(outfile.WarnAfter, func() {
		if name != standardOutput || !w.mayBePaged {
			warnAlways(w.log).Msgf("still waiting to write %s after %s: "+
				"see that something reads it, or that its file system answers", name, outfile.WarnAfter)
		}
	})

	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.names = append(w.names, name)
	return func() {
		warning.Stop()
		w.mutex.Lock()
		defer w.mutex.Unlock()
		at := slices.Index(w.names, name)
		w.names = slices.Delete(w.names, at, at+1)
	}
}

// during lists a write while call runs.
func (w *writes) during(name string, call func()) {
	defer w.begin(name)()
	call()
}

// String names what is being written, and is empty if nothing is.
func (w *writes) String() string {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.names) == 0 {
		return ""
	}
	return human.List(slices.Compact(slices.Sorted(slices.Values(w.names))))
}
