package job

import (
	"slices"
	"sync"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// standardOutput is the name of stdout among the writes in progress.
const standardOutput = "standard output"

// writes lists the writes in progress, so that a stall in one is not put down to the network.
type writes struct {
	mutex sync.Mutex
	names []string
}

// begin adds a write to the list, until end is called.
func (w *writes) begin(name string) (end func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.names = append(w.names, name)
	return func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		at := slices.Index(w.names, name)
		w.names = slices.Delete(w.names, at, at+1)
	}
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

// headStart is how long the write of one file may hold up that of the next.
const headStart = 100 * time.Millisecond

// saveAll writes the report to each output. It lists those that it wrote, and gives a finding for each that failed.
// A standard stream takes its outputs one after another. Any other output that is slow or stuck is overtaken.
func (w *writes) saveAll(outputs []Output, report *result.Report) (written []Output, failures []result.Finding) {
	wrote, errs := make([]bool, len(outputs)), make([]error, len(outputs))
	var saving sync.WaitGroup
	for i, output := range outputs {
		var overtake <-chan time.Time
		if !output.sharesStream() {
			overtake = time.After(headStart)
		}
		done := make(chan struct{})
		saving.Go(func() {
			defer close(done)
			defer w.begin(output.Path)()
			wrote[i], errs[i] = output.save(report)
		})
		select {
		case <-done:
		case <-overtake:
		}
	}
	saving.Wait()

	for i, output := range outputs {
		if errs[i] != nil {
			failures = append(failures, writeError(errs[i]))
		}
		if wrote[i] {
			written = append(written, output)
		}
	}
	return written, failures
}
