package page

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// setUpBlocks lists what a vendor needs to repeat a run: versions, variables, and where the ranks ran.
func setUpBlocks(r *run) []block {
	t := newProseTable("", "what", "value")
	add := func(what, value string) {
		if value != "" {
			t.add(what, value)
		}
	}
	add("started", formatTime(r.Started))
	add("finished", formatTime(r.Finished))
	add("job", r.JobID)
	add("version", r.Version)
	add("NCCL", joinFacts(r.Software.NCCL, r.Software.NCCLPath))
	add("CUDA driver", r.Software.CUDADriver)
	add("MPI", r.Software.MPI)
	add("transports", strings.Join(r.Software.Transports, ", "))
	if r.Check != nil {
		add("level", r.Check.Level)
	}
	if m := r.Memory; m != nil {
		add("GPU memory for set-up", human.Bytes(m.Init))
		add("GPU memory for buffers", human.Bytes(m.Buffers))
		add("GPU memory for collectives", human.Bytes(m.Collectives))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Environment)) {
		t.add(name, r.Environment[name])
	}

	// A check's inventory is on its hosts' sheets.
	ranks := newProseTable("Ranks", "rank", "host", "GPU", "PCI address", "UUID")
	if r.Check == nil || len(r.Check.Inventory) == 0 {
		for _, rank := range r.Ranks {
			ranks.add(strconv.Itoa(rank.Rank), rank.Host, rank.GPUName, rank.PCIAddress, rank.GPUUUID)
		}
	}
	return append([]block{t.block()}, ranks.foldedAfter(shownRows)...)
}
