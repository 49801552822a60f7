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
}

// Movement says whether a job made progress between two queries.
type Movement string

// The values of Movement.
const (
	Moving  Movement = "moving"
	Stuck   Movement = "stuck"   // ranks wait for others, and nothing moved
	Idle    Movement = "idle"    // nothing moved, but no rank is behind
	Unknown Movement = "unknown" // NCCL gave no counts to compare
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
