package result

import (
	"encoding/json"
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

func (r Rank) String() string {
	text := fmt.Sprintf("rank %d on %s", r.Rank, human.Line(r.Host))
	if r.GPUUUID != "" {
		text += fmt.Sprintf(" (GPU %d, %s, %s)", r.GPUIndex, r.PCIAddress, r.GPUUUID)
	}
	return text
}

// NameRanks words ascending ranks: a few in full, and many folded.
func NameRanks(ranks []Rank) string {
	if len(ranks) > 3 {
		who := Blame(ranks, "", "")
		return fmt.Sprintf("%s on %s", human.Ranks(who.Ranks), human.Line(human.List(who.Hosts)))
	}
	names := make([]string, len(ranks))
	for i, rank := range ranks {
		names[i] = rank.String()
	}
	return human.List(names)
}

// Blame makes an error whose culprits are ranks.
func Blame(ranks []Rank, kind, message string) Finding {
	f := Finding{Severity: Error, Kind: kind, Message: message, Hosts: (&Report{Ranks: ranks}).Hosts()}
	for _, rank := range ranks {
		f.Ranks = append(f.Ranks, rank.Rank)
	}
	return f
}

// MarshalJSON writes empty lists where no one is at fault, so that scripts can always loop over them.
func (f Finding) MarshalJSON() ([]byte, error) {
	type plain Finding
	f.Hosts, f.Ranks = append([]string{}, f.Hosts...), append([]int{}, f.Ranks...)
	return json.Marshal(plain(f))
}
