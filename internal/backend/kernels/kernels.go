// Package kernels holds the collectives that -D runs in place of NCCL's own, written on its device API.
package kernels

// Each file is compiled against the oldest headers that have what it uses, since later libraries serve those.
// GIN kernels run only on the library of their headers, so they take the newest.
//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --nccl nccl-2.29.2 --archs 70,80,90,100,120 lsa.cu
//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --nccl nccl-2.30.7 --archs 80,90,100,120 blocks.cu --extended-lambda
//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin --nccl cuda --archs 80,90,100 gin.cu --extended-lambda

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
)

var (
	//go:embed lsa.fatbin
	lsaImage string
	//go:embed blocks.fatbin
	blocksImage string
	//go:embed gin.fatbin
	ginImage string
)

// The first release of NCCL with each part of the device API.
const (
	deviceAPI collectives.Version = 22800
	ginAPI    collectives.Version = 22807
	blocksAPI collectives.Version = 22907
)

// Kind is one of the kernels that -D numbers.
type Kind struct {
	name     string
	image    *string
	since    collectives.Version
	threads  int  // in a block
	wideOnly bool // It sums no 8-bit or 16-bit type.
	multimem bool // It uses NVLink's multicast memory.
	gin      bool // It uses GPU-initiated networking, so its ranks need no peer access.
}

// kinds lists each collective's kernels from -D 1 on. nccl-tests' numbers come first, and then ours.
var kinds = map[plan.Collective][]Kind{
	plan.AllReduce: {
		{name: "all_reduce_plain", image: &lsaImage, since: deviceAPI, threads: 512},
		{name: "all_reduce_tuned", image: &lsaImage, since: deviceAPI, threads: 1024},
		{name: "all_reduce_multimem", image: &lsaImage, since: deviceAPI, threads: 512, wideOnly: true, multimem: true},
		{
			name: "all_reduce_multimem_tuned", image: &lsaImage, since: deviceAPI, threads: 512,
			wideOnly: true, multimem: true,
		},
		{name: "all_reduce_blocks", image: &blocksImage, since: blocksAPI, threads: 512, wideOnly: true},
	},
	plan.AllToAll: {
		{name: "alltoall_plain", image: &lsaImage, since: deviceAPI, threads: 512},
		{name: "alltoall_tuned", image: &lsaImage, since: deviceAPI, threads: 1024},
		{name: "alltoall_gin", image: &ginImage, since: ginAPI, threads: 512, gin: true},
		{name: "alltoall_hybrid", image: &ginImage, since: ginAPI, threads: 512, gin: true},
	},
	plan.AllGather: {{name: "all_gather_blocks", image: &blocksImage, since: blocksAPI, threads: 512}},
}

// Find gives the kernel with this number for a series, or says why there is none on this release of NCCL.
func Find(s plan.Series, number int, release collectives.Version) (Kind, error) {
	if number < 1 || number > len(kinds[s.Collective]) {
		return Kind{}, exit.Errorf(exit.Unsupported,
			"%s has no device kernel %d: -D takes 1 to 5 for all_reduce, 1 to 4 for alltoall and 1 for all_gather",
			s.Collective, number)
	}
	k := kinds[s.Collective][number-1]
	if err := release.Require(fmt.Sprintf("-D %d", number), k.since); err != nil {
		return k, exit.Errorf(exit.DeviceAPI, "%w", err)
	}
	if !s.Collective.Reduces() {
		return k, nil
	}

	if s.Op != element.Sum {
		return k, exit.Errorf(exit.Unsupported, "device kernels only sum: use -o sum")
	}
	fp8 := s.Type == element.Float8E4M3 || s.Type == element.Float8E5M2
	if fp8 || k.wideOnly && s.Type.Size() < 4 {
		return k, exit.Errorf(exit.Unsupported,
			"device kernel %d does not sum %s: choose another type with -d", number, s.Type)
	}
	return k, nil
}

// function is the name of the CUDA function that runs a series. A signed sum has the bits of an unsigned one, so the
// two share a function.
func (k Kind) function(s plan.Series) string {
	if !s.Collective.Reduces() {
		return k.name
	}
	return strings.Replace(k.name+"_"+s.Type.String(), "_int", "_uint", 1)
}

// Untried reports whether the kernel has never run on hardware.
func (k Kind) Untried() bool { return k.multimem || k.gin }
