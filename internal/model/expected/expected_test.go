package expected

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

const (
	a100 = "NVIDIA A100-SXM4-80GB"
	h100 = "NVIDIA H100 80GB HBM3"
)

// fleetOf has a host of one GPU and one NIC for each link speed.
func fleetOf(model string, gigabits ...float64) Fleet {
	f := Fleet{Parts: map[int]result.Part{}, PCIe: map[string]float64{}}
	for rank, speed := range gigabits {
		host := fmt.Sprint("n", rank)
		device := result.Device{GPUName: model, GPUUUID: host}
		f.Ranks = append(f.Ranks, result.Rank{Rank: rank, Host: host, Device: device})
		f.Parts[rank] = result.GPUPart(f.Ranks[rank], result.GPUPlace{})
		nics := []result.NIC{{Name: "x", Gigabits: speed}}
		f.Inventory = append(f.Inventory, result.HostInventory{Name: host, NICs: nics})
	}
	return f
}

func (f Fleet) stage(name string, bytes int64, bandwidth float64) []result.Stage {
	stage := result.Stage{Name: name, Bytes: bytes}
	for _, rank := range f.Ranks {
		stage.Scores = append(stage.Scores, result.Score{
			Host: rank.Host, Ranks: []int{rank.Rank}, Bandwidth: bandwidth, Grade: result.Unjudged,
			Network: "IB", NICs: []string{"x"},
		})
	}
	return []result.Stage{stage}
}

func summary(findings []result.Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Kind, " ", f.Hosts))
	}
	return strings.Join(lines, "; ")
}

func TestStagesOfOneGPU(t *testing.T) {
	shared, onPCIe4 := fleetOf(h100, 0), fleetOf(h100, 0)
	clear(shared.Parts)
	onPCIe4.PCIe["n0"] = 31.5
	for _, c := range []struct {
		name, stage string
		fleet       Fleet
		bytes       int64
		bandwidth   float64
		grade       result.Grade
		want        string
	}{
		{"healthy", result.StageMemory, fleetOf(h100, 0), 1 << 30, 2500, result.Good, ""},
		{"under half", result.StageMemory, fleetOf(h100, 0), 1 << 30, 1600, result.Slow, "error slow_gpu [n0]"},
		{"under ours", result.StageMemory, fleetOf(h100, 0), 1 << 30, 2000, result.Slow, "error slow_gpu [n0]"},
		{"with none of ours", result.StageMemory, fleetOf(a100, 0), 1 << 30, 1100, result.Good, ""},
		{"all under half", result.StageMemory, fleetOf(h100, 0, 0), 1 << 30, 1600, result.Slow, "error slow_fleet []"},
		{"too small to fill it", result.StageMemory, fleetOf(h100, 0), 128 << 20, 1217, result.Unjudged, ""},
		{"unknown", result.StageMemory, fleetOf("NVIDIA H100 NVL", 0), 1 << 30, 100, result.Unjudged, ""},
		{"shared", result.StageMemory, shared, 1 << 30, 100, result.Unjudged, ""},
		{
			"a slow copy", result.StageHostCopy, fleetOf(h100, 0), 128 << 20, 14,
			result.Unjudged, "warning below_expected [n0]",
		},
		{"an older bus", result.StageHostCopy, onPCIe4, 128 << 20, 25, result.Unjudged, ""},
	} {
		measured := c.fleet.stage(c.stage, c.bytes, c.bandwidth)
		judged, findings := c.fleet.JudgeGPUs(measured)
		if got := judged[0].Scores[0].Grade; got != c.grade || summary(findings) != c.want {
			t.Errorf("%s: got %s and %q, want %s and %q", c.name, got, summary(findings), c.grade, c.want)
		}
		if measured[0].Scores[0].Grade != result.Unjudged {
			t.Errorf("%s: the caller's score was changed", c.name)
		}
	}
}

func TestNICs(t *testing.T) {
	for _, c := range []struct {
		name      string
		fleet     Fleet
		bytes     int64
		bandwidth float64
		want      string
	}{
		{"healthy", fleetOf(h100, 400, 400), 128 << 20, 44, ""},
		{"under what is published", fleetOf(h100, 400, 400), 128 << 20, 30, "warning below_expected []"},
		{"under half", fleetOf(h100, 400, 400), 128 << 20, 20, "error slow_fleet []"},
		{"too small to fill it", fleetOf(h100, 400, 400), 1 << 20, 5, ""},
		{"a slower partner", fleetOf(h100, 400, 400, 100), 128 << 20, 11, ""},
		{"a NIC faster than the card's bus", fleetOf(a100, 400, 400), 128 << 20, 23, ""},
		{"an unknown card", fleetOf("other", 400, 400), 128 << 20, 5, ""},
		{"an unknown speed", fleetOf(h100, 0, 0), 128 << 20, 5, ""},
	} {
		if got := summary(c.fleet.JudgeNICs(c.fleet.stage(result.StageRail, c.bytes, c.bandwidth))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestANICCountsWithItsNearestGPU(t *testing.T) {
	f := fleetOf(h100, 400, 400)
	far := f.stage(result.StageRail, 128<<20, 12)
	if got := f.JudgeNICs(append(f.stage(result.StageRail, 128<<20, 44), far[0], far[0])); got != nil {
		t.Errorf("got %+v", got)
	}
}
