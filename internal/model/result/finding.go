package result

import "encoding/json"

// Severity is how much a finding matters.
type Severity string

// An error fails the run; a warning does not.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Action is what a finding asks an operator to do. Not every finding has one.
type Action string

// The actions.
const (
	// Retry says that the hosts may be healthy, so they should not be drained.
	Retry Action = "retry"
	// Inspect says that a person should look at the hosts.
	Inspect Action = "inspect"
	// Configure says that the cause is a setting, or the way that the job was started.
	Configure Action = "configure"
	// Reset asks for a reset of the GPU, Reboot for one of the host, and Replace for a new part.
	Reset   Action = "reset"
	Reboot  Action = "reboot"
	Replace Action = "replace"
)

// PartKind is a kind of hardware.
type PartKind string

// The kinds of parts.
const (
	PartGPU    PartKind = "gpu"
	PartNIC    PartKind = "nic"
	PartHost   PartKind = "host"
	PartRail   PartKind = "rail"
	PartPath   PartKind = "path"
	PartSwitch PartKind = "switch"
	PartUplink PartKind = "uplink"
	PartDomain PartKind = "domain"
)

// Part is a piece of hardware that a finding is about.
type Part struct {
	Kind PartKind `json:"kind"`
	Name string   `json:"name"`
	// Hosts are those that hold the part, or are behind it.
	Hosts []string `json:"hosts"`

	// These identify it to a vendor, where they are known.
	UUID       string `json:"uuid,omitempty"`
	GUID       string `json:"guid,omitempty"`
	PCIAddress string `json:"pci_address,omitempty"`
	Serial     string `json:"serial,omitempty"`
	Firmware   string `json:"firmware,omitempty"` // of a GPU, its VBIOS
}

// Finding is something wrong. Hosts and Ranks are those at fault, not those that suffered.
type Finding struct {
	Severity Severity `json:"severity"`
	Kind     string   `json:"kind"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix,omitempty"`
	Action   Action   `json:"action,omitempty"`
	Hosts    []string `json:"hosts"`
	Ranks    []int    `json:"ranks"`
	Parts    []Part   `json:"parts,omitempty"`
}

// RanAlone is the kind of the warning that a launcher started other processes, which the job left out.
const RanAlone = "ran_alone"

// NothingMoved is the kind of the finding that every size of a benchmark was too small to move any data.
const NothingMoved = "nothing_moved"

// Absent is the kind of the findings about processes that a job started without.
const Absent = "absent"

// NoAnswer is the kind of the findings about processes that were lost after they had joined.
const NoAnswer = "no_answer"

// Blame makes a finding of severity Error that blames ranks and their hosts.
func Blame(ranks []Rank, kind, message string) Finding {
	return Finding{Severity: Error, Kind: kind, Message: message, Hosts: hostsOf(ranks), Ranks: numbersOf(ranks)}
}

// MarshalJSON writes empty lists, not null, where no one is at fault, so that scripts can always loop over them.
func (f Finding) MarshalJSON() ([]byte, error) {
	f.Hosts = append([]string{}, f.Hosts...)
	f.Ranks = append([]int{}, f.Ranks...)

	type withoutMethods Finding // Marshalling a Finding would call this method again.
	return json.Marshal(withoutMethods(f))
}
