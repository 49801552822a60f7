package job

import (
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// results is the report, and the places that it goes to. The command fills it, and whoever ends the job concludes it.
type results struct {
	config Config
	rank   int

	// mutex guards the four fields below. It is never held during a write, so a stalled stream cannot block a save.
	mutex   sync.Mutex
	report  result.Report
	outputs []Output
	// frozen says that the job is being concluded. The report then takes no more changes, and Print prints nothing.
	frozen bool
	// lastSeen has the outputs as they were when the job began, or at this process's last checkpoint.
	lastSeen map[string]os.FileInfo

	// saving guards the two fields below. It too is never held during a write.
	saving sync.Mutex
	// final is the report once it is frozen, and finalOutputs is where it goes.
	final        *result.Report
	finalOutputs []Output

	// printing counts the calls of Print in progress, which the summary must not cut into.
	printing sync.WaitGroup
	writes   *writes
	saves    saves
	// concluded is closed when the first conclude has finished.
	concluded chan struct{}
	// printedPass says that the summary showed a pass, which has not been retracted.
	printedPass atomic.Bool
	// printedSummary says that all of the summary has been written.
	printedSummary atomic.Bool
	// minority says that most of the job cannot be reached.
	minority atomic.Bool
	// verdict is the exit code, once it is known.
	verdict atomic.Int32
}

func newResults(config Config, rank int) *results {
	inProgress := &writes{log: config.Log, mayBePaged: config.Alone}
	return &results{
		config:    config,
		rank:      rank,
		outputs:   config.Outputs,
		lastSeen:  map[string]os.FileInfo{},
		writes:    inProgress,
		saves:     saves{writes: inProgress, latest: map[string]*save{}},
		concluded: make(chan struct{}),
		report: result.Report{
			Schema:   result.Schema,
			Command:  config.Command,
			Version:  config.Version,
			Backend:  config.Backend,
			Started:  time.Now(),
			Software: result.Software{MPI: bootstrap.Library()},
			// The lists are empty and not nil, so that the JSON has no null in their place.
			Ranks:    []result.Rank{},
			Results:  []result.Row{},
			Findings: []result.Finding{},
			Notes:    []string{},
		},
	}
}

func (r *results) setVerdict(code exit.Code) { r.verdict.Store(int32(code)) }

// Record changes the report, unless the job is being concluded. change must neither block nor print.
func (j *Job) Record(change func(*result.Report)) {
	r := j.results
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.frozen {
		change(&r.report)
	}
}

// Note adds a note to the report.
func (j *Job) Note(text string) { j.Record(func(report *result.Report) { report.Note(text) }) }

// AddFinding adds a finding to the report.
func (j *Job) AddFinding(finding result.Finding) {
	j.Record(func(report *result.Report) { report.Findings = append(report.Findings, finding) })
}

// SetRanks says where the ranks run, so that a failure can name their GPUs.
func (j *Job) SetRanks(ranks []result.Rank) {
	j.ranks.Store(&ranks)
	j.Record(func(report *result.Report) { report.Ranks = ranks })
}

// Snapshot gives a copy of the report, whose rows, findings and notes stay as they are now.
func (j *Job) Snapshot() *result.Report {
	j.results.mutex.Lock()
	defer j.results.mutex.Unlock()
	return clone(&j.results.report)
}

func clone(report *result.Report) *result.Report {
	copied := *report
	copied.Environment = maps.Clone(report.Environment)
	copied.Results = slices.Clone(report.Results)
	copied.Findings = slices.Clone(report.Findings)
	copied.Notes = slices.Clone(report.Notes)
	return &copied
}

// Print calls write on the leader, unless the job is being concluded. If write blocks, the files are still saved.
func (j *Job) Print(write func()) {
	if j.IsLeader() && j.results.beginPrint() {
		defer j.results.printing.Done()
		defer j.results.writes.begin(standardOutput)()
		write()
	}
}

func (r *results) beginPrint() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.frozen {
		r.printing.Add(1)
	}
	return !r.frozen
}

func (r *results) isFrozen() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.frozen
}

// freeze ends the command's access to the report, and gives a copy of it with the outputs to save it to.
func (r *results) freeze() (*result.Report, []Output) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.frozen = true
	return clone(&r.report), slices.Clone(r.outputs)
}
