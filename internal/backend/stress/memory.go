package stress

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// MemoryTest asks for a test of the GPU's memory.
type MemoryTest struct {
	// Deep runs 145 patterns instead of 6.
	Deep bool
	// MaxBytes limits the memory that is tested. At 0 that is all that is free, less a reserve of 512 MiB.
	MaxBytes int64
	Fault    Fault
}

// MemoryResult is what a test of memory found.
type MemoryResult struct {
	Bytes    int64
	Patterns int
	// Wrong counts the reads of a 64-bit word that gave a wrong value.
	Wrong int64
	// First describes the first of them that was found, in one line. Its offset is in the tested memory, and is not a
	// physical address.
	First string
}

// Memory tests the free memory. A wrong word is no error, but is counted in the result. It needs no cuBLAS.
// The error may wrap gpu.ErrOutOfMemory. Afterwards the driver clears that memory, at about 200 GiB a second, and
// copies are slower meanwhile.
func (t *Tester) Memory(ctx context.Context, test MemoryTest) (MemoryResult, error) {
	if test.MaxBytes != 0 && test.MaxBytes < pairBytes {
		return MemoryResult{}, fmt.Errorf("cannot test %d bytes of memory: the least is %d", test.MaxBytes, pairBytes)
	}
	s, err := newScope(t.dev)
	if err != nil {
		return MemoryResult{}, fmt.Errorf("testing memory: %w", err)
	}
	r := memoryRun{scope: s, tester: t}
	result, err := r.run(ctx, test)
	if err := errors.Join(err, s.close()); err != nil {
		return MemoryResult{}, fmt.Errorf("testing memory: %w", err)
	}
	return result, nil
}

// memoryRun is a memory test in progress.
type memoryRun struct {
	*scope
	tester *Tester
	pieces []piece
	// found is sweep.h's Mismatches, whose words have the indices below.
	found counters
}

const (
	foundCount = iota
	foundOffset
	foundWanted
	foundRead
	foundWords
)

func (r *memoryRun) run(ctx context.Context, test MemoryTest) (result MemoryResult, err error) {
	if r.found, err = r.newCounters(foundWords); err != nil {
		return result, err
	}
	if r.pieces, result.Bytes, err = r.allocatePieces(ctx, test.MaxBytes, r.tester.tick); err != nil {
		return result, err
	}

	for i, p := range memoryPatterns(test.Deep) {
		if err := r.queuePattern(p, test.Fault == Corrupt && i == 0); err != nil {
			return result, err
		}
		found, err := r.read(ctx, r.found)
		if err != nil {
			return result, err
		}
		if found[foundCount] > 0 && result.Wrong == 0 {
			result.First = fmt.Sprintf("%s, at offset %#x: wanted %016x, read %016x",
				p.name, found[foundOffset], found[foundWanted], found[foundRead])
		}
		result.Wrong += int64(found[foundCount])
		result.Patterns++
		r.tester.tick()
	}
	return result, nil
}

// queuePattern queues all the passes of a pattern. With corrupt, it flips a bit after the first.
func (r *memoryRun) queuePattern(p memoryPattern, corrupt bool) error {
	if err := r.found.Zero(r.stream); err != nil {
		return err
	}
	for i, pass := range p.passes {
		if err := r.queuePass(pass); err != nil {
			return err
		}
		if corrupt && i == 0 {
			if err := r.tester.kernels.flipBit(r.stream, r.pieces[len(r.pieces)/2].View); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *memoryRun) queuePass(pass sweep) error {
	pieces := slices.All(r.pieces)
	if pass.descending != 0 {
		pieces = slices.Backward(r.pieces)
	}
	for _, p := range pieces {
		if err := r.tester.kernels.sweepPiece(r.stream, pass, p, r.found.Buffer); err != nil {
			return err
		}
	}
	return nil
}
