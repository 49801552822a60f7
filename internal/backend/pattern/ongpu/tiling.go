package ongpu

import "github.com/ncclrun/ncclrun/gpu"

// These match kernels.cu.
const (
	threads     = 512
	vectorBytes = 16
	batchBytes  = 4 * threads * vectorBytes // what a block's unrolled loop takes at a time
)

// A tile is the part of a run that one thread block takes. A wave is as many blocks as the GPU runs at once.
const (
	waveTileBytes = 256 << 10 // A block's set-up is small beside a tile of this size.
	maxWaves      = 16        // With this many, the idle time after the last wave is small too.
	maxTileBytes  = 64 << 20
)

// tiling is kernels.cu's Tiling.
type tiling struct {
	vectors  uint32 // in a tile
	perPiece uint32 // tiles in each piece of the run
}

type kernel struct {
	*gpu.Kernel
	resident int // the blocks in a wave
}

func findKernel(module *gpu.Module, name string) (k kernel, err error) {
	if k.Kernel, err = module.Kernel(name); err != nil {
		return k, err
	}
	k.resident, err = k.Resident(gpu.Shape{Threads: threads})
	return k, err
}

// tile spreads a small run over the whole GPU, and cuts a large one into several waves of blocks.
func (k kernel) tile(runBytes, pieceBytes int) (gpu.Shape, tiling) {
	waves := min(max(runBytes/(k.resident*waveTileBytes), 1), maxWaves)
	tileBytes := min(divideUp(runBytes, k.resident*waves), maxTileBytes)

	// A tile is a whole number of batches or, if it is small, of vectors for each thread.
	unit := batchBytes
	if tileBytes < batchBytes/2 {
		unit = threads * vectorBytes
	}
	tileBytes = divideUp(tileBytes, unit) * unit

	perPiece := divideUp(pieceBytes, tileBytes)
	shape := gpu.Shape{Blocks: divideUp(runBytes, pieceBytes) * perPiece, Threads: threads}
	return shape, tiling{vectors: uint32(tileBytes / vectorBytes), perPiece: uint32(perPiece)}
}

func divideUp(a, b int) int { return (a + b - 1) / b }
