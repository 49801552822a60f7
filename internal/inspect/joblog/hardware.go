package joblog

import (
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// faults has what is said of each kind of evidence against a GPU.
var faults = map[kind]struct {
	happened, fix string
	action        result.Action
}{
	eccFailed: {
		happened: "had an uncorrectable ECC error",
		fix:      "Drain the host and reset the GPU. ncclrun doctor there shows whether its memory can be remapped.",
		action:   result.Reset,
	},
	nvlinkFailed: {
		happened: "had an uncorrectable NVLink error",
		fix:      "Drain the host and reset its GPUs. ncclrun doctor there shows the links and the Xids.",
		action:   result.Reset,
	},
	gpuLost: {
		happened: "lost a GPU, which has fallen off the bus",
		fix:      "Drain and reboot the host. If it returns, send the vendor the output of nvidia-bug-report.sh.",
		action:   result.Reboot,
	},
}

// hardwareCauses gives a cause for each kind of fault.
func (f *failure) hardwareCauses() []result.Cause {
	var causes []result.Cause
	broken := where(f.origins, func(e *event) bool { return e.kind.isHardware() })
	for _, events := range grouping.By(broken, func(e *event) kind { return e.kind }) {
		if events[0].kind == nodeFailed {
			causes = append(causes, f.nodeCause(events))
			continue
		}
		fault := faults[events[0].kind]
		cause := causeBy(events, Hardware, who(events)+" "+fault.happened)
		cause.Fix = fault.fix
		cause.Action = fault.action
		f.blame(&cause, f.partsOf(events))
		causes = append(causes, cause)
	}
	return causes
}

func (f *failure) nodeCause(events []*event) result.Cause {
	named := where(events, func(e *event) bool { return e.host != "" })
	if len(named) == 0 {
		cause := causeBy(events, Hardware, "SLURM ended the job because one of its nodes failed")
		cause.Evidence = append(cause.Evidence, "That line names the node that printed it, not the one that failed.")
		cause.Fix = "Find the node with sinfo -R, or in slurmctld's log."
		cause.Action = result.Inspect
		return cause
	}

	cause := causeBy(named, Hardware, "SLURM lost "+human.List(hostsOf(named)))
	for _, host := range cause.RanOn {
		cause.Ranks = append(cause.Ranks, f.ranksOn(host)...)
	}
	slices.Sort(cause.Ranks)
	cause.Fix = "See why with sinfo -R, and run ncclrun check on the node before it takes another job."
	cause.Action = result.Inspect
	f.blame(&cause, f.partsOf(named))
	return cause
}

// partsOf gives a part for each host: its GPU where one alone has a fault of its own, and else the host.
func (f *failure) partsOf(events []*event) []result.Part {
	var parts []result.Part
	placed := where(events, func(e *event) bool { return e.host != "" })
	for _, onHost := range grouping.By(placed, func(e *event) string { return e.host }) {
		host := onHost[0].host
		part := result.Part{Kind: result.PartHost, Name: host, Hosts: []string{host}}
		if ranks := ranksOf(onHost); len(ranks) == 1 && onHost[0].kind == eccFailed {
			if bus, known := f.buses.values[f.processOf[ranks[0]]]; known {
				part.Kind = result.PartGPU
				part.PCIAddress = pciAddress(bus)
				part.Name = "GPU " + part.PCIAddress
			}
		}
		parts = append(parts, part)
	}
	return parts
}

// pciAddress writes NCCL's bus id, which is an address's digits run together, in the usual way.
func pciAddress(bus string) string {
	digits := fmt.Sprintf("%09s", bus)
	n := len(digits)
	return fmt.Sprintf("%s:%s:%s.%s", digits[:n-5], digits[n-5:n-3], digits[n-3:n-1], digits[n-1:])
}

// blame lists the parts in a cause, which has their hosts excluded, unless most of the job's hosts have the fault.
func (f *failure) blame(cause *result.Cause, parts []result.Part) {
	hosts := map[string]bool{}
	for _, part := range parts {
		hosts[part.Hosts[0]] = true
	}
	switch {
	case len(hosts) == 0:
		f.note("The log does not show the host of that fault. With NCCL_DEBUG=INFO it would.")
	case len(hosts) > 1 && 2*len(hosts) > len(f.named):
		cause.Evidence = append(cause.Evidence,
			fmt.Sprintf("%d of the %d hosts in the log have this, so none is blamed.", len(hosts), len(f.named)))
		cause.Fix = "Look for what those hosts share, such as a switch, power or a driver. Then run ncclrun check."
		cause.Action = result.Inspect
	default:
		cause.Parts = parts
		if slices.ContainsFunc(f.events, func(e *event) bool { return e.label.isPod && hosts[e.label.name] }) {
			f.note("The log names pods, not nodes. kubectl get pod -o wide shows each one's node.")
		}
	}
}
