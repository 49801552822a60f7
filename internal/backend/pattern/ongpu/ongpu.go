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

// Verifier is the kernels on one device.
type Verifier struct {
	module      *gpu.Module
	fill, check kernel

	checking    sync.Mutex
	tally       gpu.Buffer[uint64] // sequence.h's Tally
	tallyIsZero bool
	alarm       gpu.Buffer[uint32]
	alarmOnHost []uint32
}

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
	v.alarm, v.alarmOnHost, err = gpu.AllocMapped[uint32](dev, 1)
	return err
}

func (v *Verifier) Close() error {
	if v.module == nil {
		return nil
	}
	return errors.Join(v.alarm.Close(), v.tally.Close(), v.module.Close())
}

// Fill queues the writing of spec's run over view.
func (v *Verifier) Fill(stream *gpu.Stream, view gpu.View, spec pattern.Spec) error {
	if err := fits(view, spec); err != nil || view.Len() == 0 {
		return err
	}
	recipe := spec.Recipe(int64(view.Len()))
	shape, tiles := v.fill.tile(view.Bytes(), recipe.PieceBytes())
	return v.fill.Launch(stream, shape, *recipe, tiles, view)
}

// Check compares every element of view with spec's run, after the work queued on stream, and waits for the outcome.
func (v *Verifier) Check(stream *gpu.Stream, view gpu.View, spec pattern.Spec) (pattern.Mismatch, error) {
	if err := fits(view, spec); err != nil {
		return pattern.Mismatch{}, err
	}
	v.checking.Lock()
	defer v.checking.Unlock()
	if view.Len() == 0 {
		return pattern.Mismatch{}, stream.Wait(context.Background())
	}
	if err := v.runCheck(stream, view, spec); err != nil || v.tallyIsZero {
		return pattern.Mismatch{}, err
	}
	return v.mismatch(stream, view, spec)
}

func (v *Verifier) runCheck(stream *gpu.Stream, view gpu.View, spec pattern.Spec) error {
	if !v.tallyIsZero {
		if err := errors.Join(v.tally.Zero(stream), v.alarm.Zero(stream)); err != nil {
			return err
		}
	}
	v.tallyIsZero = false
	recipe := spec.Recipe(int64(view.Len()))
	shape, tiles := v.check.tile(view.Bytes(), recipe.PieceBytes())
	if err := v.check.Launch(stream, shape, *recipe, tiles, view, v.tally, v.alarm); err != nil {
		return err
	}
	if err := stream.Wait(context.Background()); err != nil {
		return err
	}
	v.tallyIsZero = v.alarmOnHost[0] == 0
	return nil
}

func (v *Verifier) mismatch(stream *gpu.Stream, view gpu.View, spec pattern.Spec) (pattern.Mismatch, error) {
	var tally [2]uint64
	if err := v.tally.Read(stream, tally[:]); err != nil {
		return pattern.Mismatch{}, err
	}
	size := spec.Type.Size()
	count, index := int64(tally[0]), int(^tally[1])/size
	var got [8]byte
	err := gpu.Typed[uint8](view.Slice(index, index+1)).Read(stream, got[:size])
	return pattern.Mismatch{Count: count, Index: int64(index), Want: spec.At(int64(index)), Got: binary.LittleEndian.Uint64(got[:])}, err
}

func fits(view gpu.View, spec pattern.Spec) error {
	if _, err := view.Pointer(); err != nil {
		return err
	}
	if view.Type() != gpu.DataType(spec.Type) {
		return fmt.Errorf("the buffer holds %v, and the pattern is of %v", view.Type(), spec.Type)
	}
	return nil
}
