package plugin

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// MaxChannels is the most that any NCCL has.
const MaxChannels = 64

// Names are in NCCL's order.
var (
	algorithms  = []string{"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"}
	protocols   = []string{"ll", "ll128", "simple"}
	collectives = map[plan.Collective]string{
		plan.Broadcast: "broadcast", plan.Reduce: "reduce", plan.AllGather: "allgather",
		plan.ReduceScatter: "reducescatter", plan.AllReduce: "allreduce",
	}
)

// Tunable reports whether NCCL asks a tuner about c. It runs the others as sends and receives.
func Tunable(c plan.Collective) bool { return collectives[c] != "" }

// Choice is a way to run an operation. The zero Choice leaves everything to NCCL, and zero Channels their number.
type Choice struct {
	Algorithm, Protocol string
	Channels            int
}

func pair(number int) Choice {
	return Choice{Algorithm: algorithms[number/len(protocols)], Protocol: protocols[number%len(protocols)]}
}

func pairs(set uint32) (choices []Choice) {
	for ; set != 0; set &= set - 1 {
		choices = append(choices, pair(bits.TrailingZeros32(set)))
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

// String gives the table as the plugin reads it.
func (t Table) String() string {
	var text strings.Builder
	text.WriteString("# collective_type,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks,numPipeOps,regBuff\n")
	for _, rule := range t.Rules {
		channels := rule.Channels
		if channels == 0 {
			channels = -1
		}
		// Rules hold for what was measured: operations that have the channels to themselves, on unregistered buffers.
		// But a root alone may count as registered, having two buffers, and must still choose as the others do.
		registered := 0
		if rule.Collective.Rooted() {
			registered = -1
		}
		fmt.Fprintf(&text, "%s,%d,%d,%s,%s,%d,%d,%d,1,%d\n", collectives[rule.Collective], rule.MinBytes, rule.MaxBytes,
			rule.Algorithm, rule.Protocol, channels, t.Nodes, t.Ranks, registered)
	}
	return text.String()
}

// Pairs lists every algorithm with every protocol.
func Pairs() []Choice { return pairs(1<<(len(algorithms)*len(protocols)) - 1) }
