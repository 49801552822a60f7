package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/outfile"
	"github.com/ncclrun/ncclrun/internal/job/watchdog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Output is a file that is written however the job ends, whole or not at all.
type Output struct {
	Path string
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
		err := outfile.Probe(output.Path)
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
		saved := readReport(output)
		return saved.JobID == jobID && r.isAbsentIn(saved)
	}
	for _, output := range r.config.Outputs {
		if !output.NeverStale || outfile.IsStream(output.Path) {
			continue
		}
		if info, err := os.Stat(output.Path); err != nil || info.Size() == 0 {
			continue
		}
		if jobID != "" && slices.ContainsFunc(r.config.Outputs, cameTooLate) {
			return
		}
		_ = outfile.Write(output.Path, func(io.Writer) error { return nil }) // The leader's probe reports a failure.
	}
}

func statAll(outputs []Output) map[string]os.FileInfo {
	found := map[string]os.FileInfo{}
	for _, output := range outputs {
		if info, err := os.Stat(output.Path); err == nil {
			found[output.Path] = info
		}
	}
	return found
}

// besideOthersFiles renames the outputs that were written since the job began, by adding this process's rank.
// On a shared disk, a process that was cut off or late must not replace the report of those that were not.
func (r *results) besideOthersFiles(outputs []Output) []Output {
	outputs = slices.Clone(outputs)
	now := statAll(outputs)
	isLate := r.config.OutlivesLosses && slices.ContainsFunc(outputs, r.reportsThisAsAbsent)
	for i, output := range outputs {
		current, before := now[output.Path], r.atStart[output.Path]
		if current == nil || outfile.IsStream(output.Path) {
			continue
		}
		if isLate || before == nil || !current.ModTime().Equal(before.ModTime()) {
			outputs[i].Path = fmt.Sprintf("%s.rank%d", output.Path, r.rank)
		}
	}
	return outputs
}

// reportsThisAsAbsent reports whether a file holds the JSON of a job that started without this process.
// That job failed, so keeping its files can never make this one look like a pass.
func (r *results) reportsThisAsAbsent(output Output) bool { return r.isAbsentIn(readReport(output)) }

// savedReport is what a process needs of a report that another has written.
type savedReport struct {
	JobID    string `json:"job_id"`
	Findings []result.Finding
}

// readReport gives an empty report for an output that holds no JSON.
func readReport(output Output) (saved savedReport) {
	if outfile.IsStream(output.Path) {
		return savedReport{}
	}
	data, err := os.ReadFile(output.Path)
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

// sharesStream reports whether the output goes where the summary may, as to stdout or a terminal.
func (o Output) sharesStream() bool { return outfile.IsStream(o.Path) && !outfile.IsOwnPipe(o.Path) }

func (o Output) isStream() bool { return outfile.IsStream(o.Path) }

// splitOutputs gives the outputs for which a test fails, and those for which it holds.
func splitOutputs(outputs []Output, test func(Output) bool) (others, matching []Output) {
	for _, output := range outputs {
		if test(output) {
			matching = append(matching, output)
		} else {
			others = append(others, output)
		}
	}
	return others, matching
}
