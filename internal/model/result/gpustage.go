package result

import (
	"fmt"
	"slices"
	"strings"
)

// The stages in which each GPU is tested by itself. A stage of products has the type after its prefix.
const (
	StageProducts = "product_"
	StagePatterns = "memory_patterns"
	StageLoad     = "load"
)

// The units of those stages. One of TFLOP/s counts the operations on integers too.
const (
	UnitTFLOPS = "TFLOP/s"
	UnitGiB    = "GiB"
)

// GPUStage is a test of each GPU whose figure is no bandwidth.
type GPUStage struct {
	Name   string     `json:"name"`
	Unit   string     `json:"unit"`
	Median float64    `json:"median"`
	Scores []GPUScore `json:"scores"`
}

// Title returns the stage's name as people are shown it.
func (s GPUStage) Title() string {
	if elementType, isProduct := strings.CutPrefix(s.Name, StageProducts); isProduct {
		return elementType + " products"
	}
	if s.Name == StageLoad {
		return "full load"
	}
	return strings.ReplaceAll(s.Name, "_", " ")
}

// GPUScore is how one GPU did in a GPUStage.
type GPUScore struct {
	Host string `json:"host"`
	Rank int    `json:"rank"`
	// Figure is the median rate of its best try, or the memory that the patterns covered.
	Figure    float64 `json:"figure"`
	Reference float64 `json:"reference"` // what like GPUs reach, or 0
	Tries     int     `json:"tries"`
	Grade     Grade   `json:"grade"`
	// Samples has the rates of that try. A large fleet keeps them only for the scores that are faults.
	Samples    []float32   `json:"samples,omitempty"`
	Conditions *Conditions `json:"conditions,omitempty"`
}

// Conditions is the worst that NVML showed of a GPU under load. A figure is 0 if the GPU does not give it.
type Conditions struct {
	MaxTemperatureC int      `json:"max_temperature_c"`
	MaxPowerW       int      `json:"max_power_w"`
	Throttling      []string `json:"throttling,omitempty"`
}

// PowerCap is the one reason for throttling that a healthy GPU meets under load.
const PowerCap = "power cap"

// IsThrottled reports whether any of the reasons that slowed a GPU is more than its power cap.
func IsThrottled(reasons []string) bool {
	return slices.ContainsFunc(reasons, func(reason string) bool { return reason != PowerCap })
}

// NameGPU names a device within its host, for messages.
func (d Device) NameGPU() string { return fmt.Sprintf("GPU %d [%s]", d.GPUIndex, d.PCIAddress) }

// GPUPart is a rank's GPU, as findings name it.
func GPUPart(rank Rank, place GPUPlace) Part {
	return Part{
		Kind:       PartGPU,
		Name:       fmt.Sprint("GPU ", rank.GPUIndex),
		Hosts:      []string{rank.Host},
		UUID:       rank.GPUUUID,
		PCIAddress: rank.PCIAddress,
		Serial:     place.Serial,
		Firmware:   place.VBIOS,
	}
}
