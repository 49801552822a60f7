package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Output is a file that is written however the job ends, whole or not at all.
type Output struct {
	Path string
	// Kind is found beforehand, since by the end the file system may no longer answer.
	Kind outfile.Kind
	// Write must not change the report.
	Write func(io.Writer, *result.Report) error
	// OnlyAtEnd leaves the file out of checkpoints.
	OnlyAtEnd bool
	// KeepsProgress says that SaveProgress writes the file.
	KeepsProgress bool
	// NeverStale says that an earlier run's file would do harm if it were taken for this one's.
	NeverStale bool
}

// ErrNothingToWrite from an output's Write leaves the file as it was.
var ErrNothingToWrite = errors.New("nothing to write")

// probeOutputs finds out now, and not after the run, that files cannot be written. It drops those outputs, and gives
// the error of the first.
func (r *results) probeOutputs() (first error) {
	var usable []Output
	for _, output := range r.config.Outputs {
		var err error
		r.writes.during(output.Path, func() { err = outfile.Probe(output.Path) })
		if err == nil {
			usable = append(usable, output)
		} else if first == nil {
			first = output.cannotWrite(err)
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.outputs = usable
	return first
}

// emptyEarlierFiles empties the outputs that must never be stale. Every process does so before it joins, since any may
// be absent, and the job may be killed before it has a leader. One that comes too late keeps its own job's files.
func (r *results) emptyEarlierFiles(jobID string) {
	cameTooLate := func(output Output) bool {
		defer r.writes.begin(output.Path)()
		saved := readReport(output.Path)
		return saved.JobID == jobID && r.isAbsentIn(saved)
	}
	files := ofKind(r.config.Outputs, outfile.File)
	for _, file := range files {
		if !file.NeverStale || !r.hasContent(file.Path) {
			continue
		}
		if jobID != "" && slices.ContainsFunc(files, cameTooLate) {
			return
		}
		r.writes.during(file.Path, func() {
			_ = outfile.Write(file.Path, func(io.Writer) error { return nil }) // The leader's probe reports a failure.
		})
	}
}

func (r *results) hasContent(path string) bool {
	defer r.writes.begin(path)()
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// noteState keeps what a file is like now, so that another process's write to it can be told.
func (r *results) noteState(path string) {
	if info, err := os.Stat(path); err == nil {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.lastSeen[path] = info
	}
}

// fileState is what a process that was cut off or late finds at one of its paths.
type fileState struct {
	exists, changed bool
	// reportsThisAsAbsent says that the file holds the JSON of a job that started without this process.
	// That job failed, so keeping its files can never make this one look like a pass.
	reportsThisAsAbsent bool
}

func (r *results) stateOf(path string) fileState {
	r.saves.awaitPath(path) // This process's own checkpoint must not be taken for another's file.
	now, err := os.Stat(path)
	if err != nil {
		return fileState{}
	}
	r.mutex.Lock()
	before := r.lastSeen[path]
	r.mutex.Unlock()
	return fileState{
		exists:              true,
		changed:             before == nil || !now.ModTime().Equal(before.ModTime()),
		reportsThisAsAbsent: r.config.OutlivesLosses && r.isAbsentIn(readReport(path)),
	}
}

// waitForStates is how long besideOthersFiles waits for a file system. A file that is still unknown may be another's.
const waitForStates = 4 * time.Second

// besideOthersFiles renames the outputs that were written since the job began, by adding this process's rank.
// On a shared disk, a process that was cut off or late must not replace the report of those that were not.
func (r *results) besideOthersFiles(outputs []Output) []Output {
	var paths []string
	for _, file := range ofKind(outputs, outfile.File) {
		paths = append(paths, file.Path)
	}
	states := outfile.Ask(paths, waitForStates, r.stateOf)
	isLate := slices.ContainsFunc(paths, func(path string) bool { return states[path].reportsThisAsAbsent })

	outputs = slices.Clone(outputs)
	for i, output := range outputs {
		state, known := states[output.Path]
		if output.Kind == outfile.File && (!known || state.changed || state.exists && isLate) {
			outputs[i].Path = fmt.Sprintf("%s.rank%d", output.Path, r.rank)
		}
	}
	return outputs
}

// savedReport is what a process needs of a report that another has written.
type savedReport struct {
	JobID    string `json:"job_id"`
	Findings []result.Finding
}

// readReport gives an empty report for a file that holds no JSON.
func readReport(path string) (saved savedReport) {
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &saved) != nil {
		return savedReport{}
	}
	return saved
}

func (r *results) isAbsentIn(saved savedReport) bool {
	return slices.ContainsFunc(saved.Findings, func(f result.Finding) bool {
		if f.Kind != result.Absent {
			return false
		}
		if len(f.Hosts) == 0 { // A name says more, since a rank depends on the list of hosts and on their GPUs.
			return slices.Contains(f.Ranks, r.rank)
		}
		return slices.ContainsFunc(f.Hosts, r.isThisHost)
	})
}

// isThisHost reports whether a report's name for a host is this one's own, or the one that the list of hosts gives it.
func (r *results) isThisHost(name string) bool {
	own, _ := os.Hostname()
	return name == reportedName(own) || name == reportedName(r.config.Start.TCP.ListedName())
}

// save reports whether it wrote the file.
func (o Output) save(report *result.Report) (bool, error) {
	if _, err := os.Lstat(o.Path); err == nil && report.ExitCode == int(exit.Usage) {
		return false, nil // A slip on the command line should not cost an earlier run's file.
	}
	err := outfile.Write(o.Path, func(out io.Writer) error { return o.Write(out, report) })
	if err != nil && !errors.Is(err, ErrNothingToWrite) {
		return false, o.cannotWrite(err)
	}
	return err == nil, nil
}

func (o Output) cannotWrite(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // Its path is that of a temporary file, which means nothing to the user.
	}
	return exit.Errorf(exit.Internal, "cannot write %s: %w; mend that, or choose another path", o.Path, err)
}

func writeError(err error) result.Finding {
	return result.Finding{Severity: result.Error, Kind: watchdog.OutputKind, Message: err.Error()}
}

// ofKind gives a new list of the outputs of one kind.
func ofKind(outputs []Output, kind outfile.Kind) []Output {
	return slices.DeleteFunc(slices.Clone(outputs), func(output Output) bool { return output.Kind != kind })
}
