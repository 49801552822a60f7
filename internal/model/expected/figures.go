// Package expected knows what healthy GPUs and NICs reach, and judges figures by that. Comparing like parts cannot find
// a fault that all have, nor one of a lone GPU. docs/expected.md gives each figure's source and method.
package expected

import "strings"

// card is what is known of one model of GPU. A figure is 0 if none is known.
type card struct {
	// These are from its data sheet: dense bf16 or fp16 in TFLOP/s, and its memory and its link to the host in GB/s.
	tensorPeak, memoryPeak, hostLink float64
	// These are what others have published, by methods that differ from ours.
	bf16, hostCopy, allReduceOf8 float64
	// powerBound says that at its power limit a healthy card's products can be barely over half of the peak.
	powerBound bool
}

// cards is by the name that the driver gives. Other forms of a model, and MIG instances, have other names.
var cards = map[string]card{
	"NVIDIA A100-SXM4-80GB": {tensorPeak: 312, memoryPeak: 2000, hostLink: 31, bf16: 271, hostCopy: 21},
	"NVIDIA A100 80GB PCIe": {tensorPeak: 312, memoryPeak: 1940, hostLink: 31, bf16: 253, hostCopy: 21},
	"NVIDIA H100 80GB HBM3": {tensorPeak: 989, memoryPeak: 3350, hostLink: 63, bf16: 730, hostCopy: 48},
	"NVIDIA H200":           {tensorPeak: 989, memoryPeak: 4800, hostLink: 63, bf16: 730, hostCopy: 48},
	"NVIDIA B200":           {tensorPeak: 2250, memoryPeak: 8000, hostLink: 63, allReduceOf8: 568, powerBound: true},
	"NVIDIA GB200":          {tensorPeak: 2500, memoryPeak: 8000, hostLink: 63, powerBound: true},
}

// measurement is what check gives at its default level on a healthy GPU.
type measurement struct {
	memory float64 // in GB/s
	// products is in TFLOP/s, by type. It leaves out fp32 and fp64, which follow the clock: a site may lower that.
	products map[string]float64
}

// measuredWith is the major release of cuBLAS that gave those products. Another may choose slower kernels.
const measuredWith = "13."

var measuredOn = map[string]measurement{
	"NVIDIA H100 80GB HBM3": {
		memory:   2950,
		products: map[string]float64{"bf16": 704, "fp16": 644, "tf32": 373, "int8": 1265, "fp8": 1230},
	},
	"NVIDIA H200": {
		memory:   3883,
		products: map[string]float64{"bf16": 660, "fp16": 644, "tf32": 347, "int8": 1283, "fp8": 1217},
	},
}

// publishedForNIC has, by a link's Gb/s, the GB/s that it is published to carry from a GPU's memory.
var publishedForNIC = map[float64]float64{200: 18, 400: 45}

// The least sizes at which the figures hold. Smaller ones do not fill the memory or the link.
const (
	fillsMemory = 1 << 30
	fillsLink   = 128 << 20
)

// Products is what a GPU's matrix products of a type should reach with a version of cuBLAS, in TFLOP/s. Only bf16 and
// fp16 are held to the data sheet, since a healthy card can be near half of its peak in the other types.
func Products(gpuName, elementType, library string) (want Expectation) {
	known := cards[gpuName]
	if elementType == "bf16" || elementType == "fp16" {
		want = Expectation{allowed: known.tensorPeak, lenient: known.powerBound}
	}
	if elementType == "bf16" {
		want.published = known.bf16
	}
	if strings.HasPrefix(library, measuredWith) {
		want.measured = measuredOn[gpuName].products[elementType]
	}
	return want
}
