package hostcheck

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	notTold = "NVML does not say"
	// A few corrected errors and replays are normal. These many since the driver was loaded are not.
	manyCorrected  = 1000
	manyLinkErrors = 100
)

func ecc(e *exam, g health.GPU) (result.Outcome, string) {
	switch {
	case g.ECCEnabled != nil && !*g.ECCEnabled:
		return result.Unchecked, "off, so memory errors go unseen"
	case g.ECCCorrected == nil, g.ECCUncorrected == nil:
		return result.Unchecked, notTold
	case *g.ECCUncorrected > 0:
		e.fail("ecc", "Drain the host and reset the GPU (nvidia-smi -r); if errors return, have it replaced.",
			"GPU %d has had %s", g.Index, human.Count(int(*g.ECCUncorrected), "uncorrected memory error"))
	case *g.ECCCorrected >= manyCorrected:
		e.warn("ecc", "Run dcgmi diag -r 3 on it when the host is free.", "GPU %d has corrected %d memory errors", g.Index, *g.ECCCorrected)
	}
	return result.Passed, fmt.Sprintf("%d corrected, %d uncorrected", *g.ECCCorrected, *g.ECCUncorrected)
}

func remappedRows(e *exam, g health.GPU) (result.Outcome, string) {
	switch {
	case g.Rows == nil:
		return result.Unchecked, notTold
	case g.Rows.Failed:
		e.fail("remapped_rows", "Have the GPU replaced.", "GPU %d failed to remap a bad row of memory", g.Index)
	case g.Rows.Pending:
		e.warn("remapped_rows", "Reset it (nvidia-smi -r) or reboot.", "GPU %d has a bad row of memory that is not yet remapped", g.Index)
	}
	return result.Passed, strconv.Itoa(g.Rows.Remapped)
}

func throttling(e *exam, g health.GPU) (result.Outcome, string) {
	if g.Throttles == nil {
		return result.Unchecked, notTold
	}
	if len(g.Throttles) == 0 {
		return result.Passed, "none"
	}
	text := strings.Join(g.Throttles, ", ")
	if g.TemperatureC != nil {
		text += fmt.Sprintf(" at %d C", *g.TemperatureC)
	}
	if !slices.Equal(g.Throttles, []string{health.PowerCap}) {
		e.warn("throttled", "Check the host's cooling and power supplies.", "GPU %d is slowed by %s", g.Index, text)
	}
	return result.Passed, text
}

func pcie(e *exam, g health.GPU) (result.Outcome, string) {
	const fix = "Reseat the card and its riser, and check the slot's width in the BIOS."
	if g.PCIe == nil {
		return result.Unchecked, notTold
	}
	if e.Links.PCIe[g.UUID] = g.PCIe.Bandwidth(); g.PCIe.Width < g.PCIe.MaxWidth {
		e.warn("pcie", fix, "GPU %d runs on %d of its %d PCIe lanes", g.Index, g.PCIe.Width, g.PCIe.MaxWidth)
	}
	if g.PCIeReplays != nil && *g.PCIeReplays >= manyLinkErrors {
		e.warn("pcie", fix, "GPU %d has had to resend %d PCIe packets", g.Index, *g.PCIeReplays)
	}
	return result.Passed, fmt.Sprintf("gen %d x%d", g.PCIe.Generation, g.PCIe.Width)
}

func nvlink(e *exam, g health.GPU) (result.Outcome, string) {
	const fix = "Look for Xid and SXid lines in dmesg, and reset the GPUs; if it stays so, have the board or bridge seen to."
	if g.NVLinks == nil {
		return result.Unchecked, notTold
	}
	// Links with no bridge or switch on them are down too, so a GPU is judged by its like.
	up, most := len(g.NVLinks.Up), 0
	for _, other := range e.gpus {
		if other.Name == g.Name && other.NVLinks != nil {
			most = max(most, len(other.NVLinks.Up))
		}
	}
	e.Facts["the number of NVLinks up on a GPU"] = strconv.Itoa(most)
	if up < most {
		e.fail("nvlink", fix, "GPU %d has %d NVLinks up, and others here have %d", g.Index, up, most)
	}
	if up == 0 {
		return result.NotNeeded, "none up"
	}
	if g.NVLinkErrors != nil && *g.NVLinkErrors >= manyLinkErrors {
		e.warn("nvlink", fix, "GPU %d has counted %d NVLink errors", g.Index, *g.NVLinkErrors)
	}
	text := fmt.Sprintf("%d of %d up", up, up+len(g.NVLinks.Down))
	if bandwidth := g.NVLinks.Bandwidth; bandwidth > 0 {
		e.Links.NVLink[g.UUID], text = bandwidth, text+", "+human.Bandwidth(bandwidth)
	}
	return result.Passed, text
}

func fabric(e *exam, g health.GPU) (result.Outcome, string) {
	switch {
	case g.Fabric == nil:
		return result.Unchecked, notTold
	case *g.Fabric == health.FabricNone:
		return result.NotNeeded, "no fabric state on this GPU"
	case *g.Fabric != health.FabricJoined:
		e.fail("fabric", "Start nvidia-fabricmanager, of the same version as the driver, and read its log.", "GPU %d is not in the NVSwitch fabric: %s", g.Index, *g.Fabric)
	}
	return result.Passed, *g.Fabric
}

func otherProcesses(e *exam, g health.GPU) (result.Outcome, string) {
	if g.Processes == nil {
		return result.Unchecked, notTold
	}
	if len(g.Processes) == 0 {
		return result.Passed, "none"
	}
	text := "pid " + human.Ranges(slices.Compact(slices.Sorted(slices.Values(g.Processes))))
	e.warn("gpu_busy", "Wait for them or choose other GPUs: they take memory and skew timings.", "GPU %d is in use by %s", g.Index, text)
	return result.Passed, text
}

func peerAccess(e *exam, g health.GPU) (result.Outcome, string) {
	switch {
	case len(e.gpus) == 1:
		return result.NotNeeded, "one GPU"
	case g.NoPeerAccess == nil:
		return result.Unchecked, notTold
	case len(g.NoPeerAccess) == 0:
		return result.Passed, "to every other GPU"
	}
	const fix = "NCCL goes through host memory there, which is slower. GeForce cards have no peer access; on others, see nvidia-smi topo -p2p r."
	if len(g.NoPeerAccess) == len(e.gpus)-1 {
		e.warn("peer_access", fix, "some GPUs have peer access to no other")
		return result.Passed, "none"
	}
	e.warn("peer_access", fix, "GPU %d has no peer access to GPU %s", g.Index, human.Ranges(g.NoPeerAccess))
	return result.Passed, "not to GPU " + human.Ranges(g.NoPeerAccess)
}
