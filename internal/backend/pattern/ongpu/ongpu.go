// Package ongpu fills and checks device memory with the sequences of package pattern.
package ongpu

//go:generate go run github.com/ncclrun/ncclrun/internal/tools/kernelbuild/fatbin kernels.cu

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
)

//go:embed kernels.fatbin
var fatbin []byte

// Verifier is the kernels that fill and check, loaded on one device.
type Verifier struct {
	module      *gpu.Module
	fill, check kernel

	checking sync.Mutex // guards the fields below
	// tally is sequence.h's Tally, which the check kernel adds wrong elements to.
	tally       gpu.Buffer[uint64]
	tallyIsZero bool
	// mismatchFlag is set by the kernel if it finds anything wrong. It lies in host memory, so a pass costs no copy.
	mismatchFlag   gpu.Buffer[uint32]
	mismatchOnHost []uint32
}

// New loads the kernels on a device.
func New(dev *gpu.Device) (*Verifier, error) {
	v := &Verifier{}
	if err := v.load(dev); err != nil {
		return nil, errors.Join(fmt.Errorf("loading the kernels that verify results: %w", err), v.Close())
	}
	return v, nil
}

func (v *Verifier) load(dev *gpu.Device) (err error) {
	if v.module, err = dev.Load(fatbin); err != nil {
		return err
	}
	if v.fill, err = findKernel(v.module, "fill"); err != nil {
		return err
	}
	if v.check, err = findKernel(v.module, "check"); err != nil {
		return err
	}
	if v.tally, err = gpu.Alloc[uint64](dev, 2); err != nil {
		return err
	}
	v.mismatchFlag, v.mismatchOnHost, err = gpu.AllocMapped[uint32](dev, 1)
	return err
}

// Close frees what New made.
func (v *Verifier) Close() error {
	if v.module == nil {
		return nil
	}
	return errors.Join(v.mismatchFlag.Close(), v.tally.Close(), v.module.Close())
}

// Fill queues the writing of spec's run over view.
func (v *Verifier) Fill(stream *gpu.Stream, view gpu.View, spec pattern.Spec) error {
	if err := checkView(view, spec); err != nil {
		return err
	}
	if view.Len() == 0 {
		return nil
	}

	recipe := spec.Recipe(int64(view.Len()))
	shape, tiles := v.fill.tile(view.Bytes(), recipe.PieceBytes())
	return v.fill.Launch(stream, shape, *recipe, tiles, view)
}

// Check compares every element of view with spec's run, after the work queued on stream, and waits for the outcome.
func (v *Verifier) Check(stream *gpu.Stream, view gpu.View, spec pattern.Spec) (pattern.Mismatch, error) {
	if err := checkView(view, spec); err != nil {
		return pattern.Mismatch{}, err
	}
	v.checking.Lock()
	defer v.checking.Unlock()
	if view.Len() == 0 {
		return pattern.Mismatch{}, stream.Wait(context.Background())
	}

	if err := v.runCheck(stream, view, spec); err != nil {
		return pattern.Mismatch{}, err
	}
	if v.tallyIsZero {
		return pattern.Mismatch{}, nil
	}
	return v.mismatch(stream, view, spec)
}

// runCheck runs the check kernel to its end. Afterwards v.tallyIsZero says whether all was right.
func (v *Verifier) runCheck(stream *gpu.Stream, view gpu.View, spec pattern.Spec) error {
	if !v.tallyIsZero {
		if err := v.tally.Zero(stream); err != nil {
			return err
		}
		if err := v.mismatchFlag.Zero(stream); err != nil {
			return err
		}
	}
	v.tallyIsZero = false

	recipe := spec.Recipe(int64(view.Len()))
	shape, tiles := v.check.tile(view.Bytes(), recipe.PieceBytes())
	if err := v.check.Launch(stream, shape, *recipe, tiles, view, v.tally, v.mismatchFlag); err != nil {
		return err
	}
	if err := stream.Wait(context.Background()); err != nil {
		return err
	}
	v.tallyIsZero = v.mismatchOnHost[0] == 0
	return nil
}

// mismatch reads the tally of a failed check, and the first wrong element.
func (v *Verifier) mismatch(stream *gpu.Stream, view gpu.View, spec pattern.Spec) (pattern.Mismatch, error) {
	var tally [2]uint64
	if err := v.tally.Read(stream, tally[:]); err != nil {
		return pattern.Mismatch{}, err
	}
	size := spec.Type.Size()
	index := int(^tally[1]) / size // The tally holds the complement of the first offset.

	var got [8]byte
	err := gpu.Typed[uint8](view.Slice(index, index+1)).Read(stream, got[:size])
	return pattern.Mismatch{
		Count: int64(tally[0]),
		Index: int64(index),
		Want:  spec.At(int64(index)),
		Got:   binary.LittleEndian.Uint64(got[:]),
	}, err
}

// checkView refuses a view that is not valid, or whose type is not spec's.
func checkView(view gpu.View, spec pattern.Spec) error {
	if _, err := view.Pointer(); err != nil {
		return err
	}
	if view.Type() != gpu.DataType(spec.Type) {
		return fmt.Errorf("the buffer holds %v, and the pattern is of %v", view.Type(), spec.Type)
	}
	return nil
}
