package result

// RAS is what "ncclrun status" learnt of a running job from NCCL's RAS service.
type RAS struct {
	Address   string       `json:"address"`
	Format    string       `json:"format"` // in which NCCL answered: json or text
	NCCL      string       `json:"nccl"`
	Nodes     int          `json:"hosts"`
	Processes int          `json:"processes"`
	GPUs      int          `json:"gpus"`
	Groups    []RASGroup   `json:"communicators"`
	Problems  []RASProblem `json:"problems"`
	Movement  Movement     `json:"movement"`
	Basis     Basis        `json:"basis,omitempty"`
	// Diagnostics is nil if they were not asked for.
	Diagnostics *Diagnostics `json:"diagnostics,omitempty"`
}

// Movement says whether a job made progress between two queries.
type Movement string

// The values of Movement.
const (
	Moving  Movement = "moving"
	Stuck   Movement = "stuck"   // ranks wait for others, and nothing moved
	Idle    Movement = "idle"    // nothing moved, and nothing is unfinished
	Unknown Movement = "unknown" // what was seen fits a job at work as well as one that is not
)

// Basis says what a Movement was judged by.
type Basis string

// The values of Basis.
const (
	ByCounts     Basis = "counts"     // RAS's counts of the collectives that were launched
	ByRecordings Basis = "recordings" // the recorder's files, which also have sends, graph replays and completions
)

// Diagnostics is the outcome of the checks that NCCL itself makes of a running job.
type Diagnostics struct {
	State DiagnosticsState `json:"state"`
	// Detail says why they are not complete.
	Detail string       `json:"detail,omitempty"`
	Lines  []Diagnostic `json:"lines"`
}

// DiagnosticsState says how much of NCCL's diagnostics there is.
type DiagnosticsState string

// The values of DiagnosticsState.
const (
	DiagnosticsComplete    DiagnosticsState = "complete"
	DiagnosticsIncomplete  DiagnosticsState = "incomplete"  // NCCL was busy, failed or did not answer in time
	DiagnosticsUnsupported DiagnosticsState = "unsupported" // the job's NCCL has none
)

// Diagnostic is one result, in NCCL's words. The ranks that it names are those of the communicator that it names.
type Diagnostic struct {
	Level DiagnosticLevel `json:"level"`
	Text  string          `json:"text"`
}

// DiagnosticLevel is how much a Diagnostic matters. NCCL gives faults and mere remarks the same tag.
type DiagnosticLevel string

// The values of DiagnosticLevel.
const (
	DiagnosticOK     DiagnosticLevel = "ok"
	DiagnosticReview DiagnosticLevel = "review" // it did not pass, or could not be checked
	DiagnosticFault  DiagnosticLevel = "fault"  // it did not pass, and its words are known to mean a fault
)

// RASGroup summarises the communicators that have the same size and state.
type RASGroup struct {
	Count  int    `json:"count"`
	Nodes  int    `json:"hosts"` // of each
	Ranks  int    `json:"ranks"` // of each
	State  string `json:"state"`
	Errors string `json:"errors"`
}

// RASProblem is one error or warning that RAS reports.
type RASProblem struct {
	Kind         string    `json:"kind"` // MISMATCH, INCOMPLETE, TIMEOUT, DEAD or ERROR
	Communicator string    `json:"communicator,omitempty"`
	Collective   string    `json:"collective,omitempty"` // whose counts differ
	Detail       string    `json:"detail"`
	Who          []RASRank `json:"who"` // those behind, missing or failed, as far as RAS names them
}

// RASRank is a rank of a communicator. With Rank -1 it stands for a whole process.
type RASRank struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
	GPU  string `json:"gpu"` // as nvidia-smi numbers it
}
