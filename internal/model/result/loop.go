package result

// Loop is what "ncclrun loop" measured.
type Loop struct {
	Rows    int       `json:"rows"`
	Columns int       `json:"columns"`
	Steps   int       `json:"steps"`
	Ways    []LoopWay `json:"ways"`
}

// LoopWay is one way to run the loop: launches, graph or persistent.
type LoopWay struct {
	Name   string  `json:"name"`
	StepUS float64 `json:"step_us"` // on the slowest rank
	Wrong  int64   `json:"wrong"`   // elements and totals that differ from the host's, over all ranks
}
