package result

// Doctor is what "ncclrun doctor" saw of each host.
type Doctor struct {
	Hosts []ExaminedHost `json:"hosts"`
}

// ExaminedHost holds the checks of one host. Settings are those of its first rank.
type ExaminedHost struct {
	Name     string      `json:"host"`
	Ranks    []int       `json:"ranks"`
	Checks   []HostCheck `json:"checks"`
	Settings []Variable  `json:"settings"`
	Links    Links       `json:"links"`
}

// Outcome is how one check went.
type Outcome string

// The outcomes, from best to worst.
const (
	NotNeeded Outcome = "n/a" // there is nothing of the kind here
	Passed    Outcome = "ok"
	Unchecked Outcome = "unchecked"
	Warned    Outcome = "warning"
	Faulty    Outcome = "error"
)

// HostCheck is the outcome of one topic on one host. Ranks is set if it applies to only some of the host's ranks.
type HostCheck struct {
	Topic   string  `json:"topic"`
	Outcome Outcome `json:"outcome"`
	Text    string  `json:"text"`
	Ranks   []int   `json:"ranks,omitempty"`
}

// Variable is one of NCCL's settings in effect.
type Variable struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"` // "environment", or a file and line
}

// Links holds the speeds of a host's links in one direction, in GB/s. The maps are keyed by the UUID of a GPU.
type Links struct {
	NVLink  map[string]float64 `json:"nvlink,omitempty"`
	PCIe    map[string]float64 `json:"pcie,omitempty"`
	Network []float64          `json:"network,omitempty"` // each port or interface that NCCL will use
}
