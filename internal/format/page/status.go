package page

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

var diagnosticShades = map[result.DiagnosticLevel]shade{
	result.DiagnosticOK: fine, result.DiagnosticReview: undecided, result.DiagnosticFault: failed,
}

func statusSection(ras *result.RAS) section {
	movement := "Movement: " + string(ras.Movement)
	if ras.Basis != "" {
		movement += ", by its " + string(ras.Basis)
	}
	blocks := []block{{Text: joinFacts(movement, fmt.Sprintf("processes: %d", ras.Processes),
		human.Count(ras.GPUs, "GPU"), human.Count(ras.Nodes, "host"), "NCCL "+ras.NCCL, "asked at "+ras.Address)}}

	groups := newProseTable("Communicators", "how many", "hosts in each", "ranks in each", "state", "errors")
	for _, g := range ras.Groups {
		groups.add(strconv.Itoa(g.Count), strconv.Itoa(g.Nodes), strconv.Itoa(g.Ranks), g.State, g.Errors)
	}
	problems := newProseTable("What RAS reports", "kind", "communicator", "collective", "detail", "who")
	for _, p := range ras.Problems {
		var who []string
		for _, rank := range p.Who {
			who = append(who, describeRASRank(rank))
		}
		problems.add(p.Kind, p.Communicator, p.Collective, p.Detail, strings.Join(who, "\n"))
	}
	blocks = slices.Concat(blocks, groups.foldedAfter(shownRows), problems.foldedAfter(shownRows))

	if d := ras.Diagnostics; d != nil {
		lines := newProseTable("", "level", "in NCCL's words")
		for _, line := range d.Lines {
			lines.addCells(shaded(diagnosticShades[line.Level], string(line.Level)), cell{Text: line.Text})
		}
		state := joinFacts(string(d.State), d.Detail)
		blocks = append(blocks, paragraph("NCCL's diagnostics: %s", state), lines.block())
	}
	return section{Title: "Status", Blocks: blocks}
}

func describeRASRank(rank result.RASRank) string {
	process := fmt.Sprintf("process %d on %s", rank.PID, rank.Host)
	if rank.Rank < 0 {
		return process
	}
	return fmt.Sprintf("rank %d: GPU %s, %s", rank.Rank, rank.GPU, process)
}
