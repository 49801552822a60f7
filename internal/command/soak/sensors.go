package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ncclrun/ncclrun/internal/inspect/health"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

const uncorrected = "ecc_uncorrected"

// sensors follows one rank's GPU through NVML. Without NVML, or a GPU, it reads nothing.
type sensors struct {
	nvml        *health.NVML
	uuid        string
	first, last health.Sample
	readAt      time.Time
	seen        result.SoakGPU
	// untold counts the kinds of error and throttling seen since the others last heard. They are told at once, as the
	// soak may not reach its end.
	untold int
}

func openSensors(rank result.Rank) *sensors {
	s := &sensors{uuid: rank.GPUUUID, seen: result.SoakGPU{Rank: rank.Rank, Throttling: []string{}, NewErrors: map[string]uint64{}}}
	if s.uuid == "" {
		return s
	}
	if nvml, err := health.Open(); err == nil {
		s.nvml = nvml
		if s.first, err = nvml.Sample(s.uuid); err != nil {
			s.close()
		}
	}
	return s
}

func (s *sensors) close() {
	if s.nvml != nil {
		s.nvml.Close()
		s.nvml = nil
	}
}

// read asks NVML at most once a second.
func (s *sensors) read() (temperature, throttles int) {
	if s.nvml != nil && time.Since(s.readAt) >= time.Second {
		if sample, err := s.nvml.Sample(s.uuid); err == nil {
			s.take(sample)
		}
		s.readAt = time.Now()
	}
	if s.last.TemperatureC != nil {
		temperature = int(*s.last.TemperatureC)
	}
	return temperature, len(s.last.Throttles)
}

func (s *sensors) take(sample health.Sample) {
	before := s.seen.NewErrors
	s.last, s.seen.NewErrors = sample, map[string]uint64{}
	if sample.TemperatureC != nil {
		s.seen.MaxTemperatureC = max(s.seen.MaxTemperatureC, int(*sample.TemperatureC))
	}
	for _, reason := range sample.Throttles {
		if !slices.Contains(s.seen.Throttling, reason) {
			s.seen.Throttling, s.untold = append(s.seen.Throttling, reason), s.untold+1
		}
	}
	for name, counts := range map[string][2]*int64{
		"ecc_corrected": {s.first.ECCCorrected, sample.ECCCorrected}, uncorrected: {s.first.ECCUncorrected, sample.ECCUncorrected},
		"pcie_replays": {s.first.PCIeReplays, sample.PCIeReplays}, "nvlink_errors": {s.first.NVLinkErrors, sample.NVLinkErrors},
	} {
		if counts[0] != nil && counts[1] != nil {
			s.seen.NewErrors[name] = uint64(max(0, *counts[1]-*counts[0]))
		}
		if s.seen.NewErrors[name] > 0 && before[name] == 0 {
			s.untold++
		}
	}
}

func (s *soak) gatherSensors(ctx context.Context) error {
	var mine []byte
	s.sensors.readAt = time.Time{}
	if s.sensors.read(); s.sensors.nvml != nil {
		mine, _ = json.Marshal(s.sensors.seen) // plain data
	}
	all, err := s.team.AllGather(ctx, mine)
	if err != nil {
		return err
	}
	s.ledger.GPUs, s.sensors.untold = []result.SoakGPU{}, 0
	for _, text := range all {
		var gpu result.SoakGPU
		if json.Unmarshal(text, &gpu) == nil {
			s.ledger.GPUs = append(s.ledger.GPUs, gpu)
		}
	}
	if len(s.ledger.GPUs) < len(all) && s.sensors.uuid != "" {
		s.Job.Note("NVML could not be read for every GPU, so temperatures, throttling and error counts are unchecked there.")
	}
	s.publish()
	return nil
}

// judged lists the kinds of finding that judge gives.
var judged = []string{"memory_errors", "link_errors", "throttled", "stalls"}

func judge(soak *result.Soak, ranks []result.Rank) (findings []result.Finding) {
	blame := func(severity result.Severity, kind, what string, afflicts func(result.SoakGPU) bool) {
		var culprits []result.Rank
		for _, gpu := range soak.GPUs {
			if afflicts(gpu) {
				culprits = append(culprits, ranks[gpu.Rank])
			}
		}
		if len(culprits) > 0 {
			finding := result.Blame(culprits, kind, result.NameRanks(culprits)+" "+what)
			finding.Severity, finding.Fix = severity, "See nvidia-smi -q there."
			findings = append(findings, finding)
		}
	}
	blame(result.Error, "memory_errors", "had uncorrected memory errors", func(g result.SoakGPU) bool { return g.NewErrors[uncorrected] > 0 })
	blame(result.Warning, "link_errors", "had NVLink errors or PCIe replays", func(g result.SoakGPU) bool { return g.NewErrors["nvlink_errors"]+g.NewErrors["pcie_replays"] > 0 })
	blame(result.Warning, "throttled", "throttled, for more than the power cap", func(g result.SoakGPU) bool {
		return slices.ContainsFunc(g.Throttling, func(reason string) bool { return reason != health.PowerCap })
	})
	if soak.Stalls > 0 {
		findings = append(findings, result.Finding{Severity: result.Warning, Kind: "stalls", Message: fmt.Sprintf("%s took over %d times as long as usual", human.Count(int(soak.Stalls), "operation"), stallFactor)})
	}
	return findings
}
