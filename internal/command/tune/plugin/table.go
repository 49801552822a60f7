package plugin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// MaxChannels is the most channels that any NCCL has.
const MaxChannels = 64

// These are in the order of NCCL's numbers for them.
var (
	algorithms = []string{"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"}
	protocols  = []string{"ll", "ll128", "simple"}
)

// collectives are the names that a table uses.
var collectives = map[plan.Collective]string{
	plan.Broadcast:     "broadcast",
	plan.Reduce:        "reduce",
	plan.AllGather:     "allgather",
	plan.ReduceScatter: "reducescatter",
	plan.AllReduce:     "allreduce",
}

// Tunable reports whether NCCL asks a tuner about c. It runs the others as sends and receives.
func Tunable(c plan.Collective) bool { return collectives[c] != "" }

// Choice is a way to run an operation. The zero Choice leaves everything to NCCL. With Channels 0, NCCL chooses
// only how many channels to use.
type Choice struct {
	Algorithm, Protocol string
	Channels            int
}

// Pairs lists every algorithm with every protocol.
func Pairs() []Choice {
	var choices []Choice
	for number := range len(algorithms) * len(protocols) {
		choices = append(choices, pairNumbered(number))
	}
	return choices
}

// pairNumbered gives the algorithm and protocol that the plugin knows by a number.
func pairNumbered(number int) Choice {
	return Choice{Algorithm: algorithms[number/len(protocols)], Protocol: protocols[number%len(protocols)]}
}

// pairsIn lists a set that has a bit for each pair's number.
func pairsIn(set uint32) []Choice {
	var choices []Choice
	for number, pair := range Pairs() {
		if set&(1<<number) != 0 {
			choices = append(choices, pair)
		}
	}
	return choices
}

// TakesChannels reports whether the plugin passes on a channel count for this algorithm.
func (c Choice) TakesChannels(nodes int) bool {
	return !strings.HasPrefix(c.Algorithm, "collnet") && (c.Algorithm != "nvls" || nodes == 1)
}

func (c Choice) String() string {
	switch {
	case c == Choice{}:
		return "default"
	case c.Channels == 0:
		return c.Algorithm + "/" + c.Protocol
	}
	return fmt.Sprintf("%s/%s/%d", c.Algorithm, c.Protocol, c.Channels)
}

// Rule is a row of a table. Its sizes are inclusive.
type Rule struct {
	Collective         plan.Collective
	MinBytes, MaxBytes int64
	Choice
}

// Table is rules for communicators of one shape.
type Table struct {
	Nodes, Ranks int
	Rules        []Rule
}

const (
	heading = "# collective_type,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks,numPipeOps,regBuff\n"
	// anyValue matches every operation. As a count of channels, it leaves the choice to NCCL.
	anyValue = -1
)

// String gives the table as the plugin reads it.
func (t Table) String() string {
	var text strings.Builder
	text.WriteString(heading)
	for _, rule := range t.Rules {
		// A rule holds only for what was measured: an operation that is alone in its group, on unregistered buffers.
		// But NCCL may count a root as registered and the other ranks not, as only the root has two buffers, and all
		// ranks must still make the same choice.
		const operationsInGroup = 1
		registered := 0
		if rule.Collective.Rooted() {
			registered = anyValue
		}

		fmt.Fprintf(&text, "%s,%d,%d,%s,%s,%d,%d,%d,%d,%d\n",
			collectives[rule.Collective], rule.MinBytes, rule.MaxBytes,
			rule.Algorithm, rule.Protocol, cmp.Or(rule.Channels, anyValue),
			t.Nodes, t.Ranks, operationsInGroup, registered)
	}
	return text.String()
}
