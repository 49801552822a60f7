package gpu

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/x448/float16"
	"pgregory.net/rapid"
)

func typeAndSize[T Element]() [2]int { return [2]int{int(TypeOf[T]()), int(unsafe.Sizeof(*new(T)))} }

func TestEveryTypeHasAGoTypeOfItsSize(t *testing.T) {
	got := [][2]int{
		typeAndSize[int8](), typeAndSize[uint8](), typeAndSize[int32](), typeAndSize[uint32](),
		typeAndSize[int64](), typeAndSize[uint64](), typeAndSize[float16.Float16](), typeAndSize[float32](),
		typeAndSize[float64](), typeAndSize[BF16](), typeAndSize[E4M3](), typeAndSize[E5M2](),
	}
	for i, typ := range DataTypes() {
		if got[i] != [2]int{int(typ), typ.Size()} {
			t.Errorf("%v: got %v", typ, got[i])
		}
	}
}

func TestNoViewLeavesItsMemoryOrLosesItsError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start, end := 4096, 4096+rapid.IntRange(0, 200).Draw(t, "bytes")
		v := View{memory: &resource{}, address: uintptr(start), length: end - start, dataType: Uint8}
		valid := true
		for range rapid.IntRange(1, 4).Draw(t, "steps") {
			typ := rapid.SampledFrom(DataTypes()).Draw(t, "type")
			length := (end - start) / typ.Size()
			from, to := rapid.IntRange(-1, length/2).Draw(t, "from"), rapid.IntRange(length/2-1, length+1).Draw(t, "to")
			valid = valid && start%typ.Size() == 0 && 0 <= from && from <= to && to <= length
			start, end = start+from*typ.Size(), start+to*typ.Size()
			v = v.As(typ).Slice(from, to)
			pointer, err := v.Pointer()
			if valid != (err == nil) || valid && (int(pointer) != start || v.Bytes() != end-start || v.Type() != typ) {
				t.Fatalf("%+v, but valid is %v for bytes %d to %d", v, valid, start, end)
			}
			if !valid {
				start, end = 0, 0
			}
		}
	})
}

func TestFreeingWaitsForUsersAndHappensOnce(t *testing.T) {
	for range 200 {
		var freed atomic.Int32
		r := resource{lifetime: lifetime{free: func() error { freed.Add(1); return nil }}}
		var running sync.WaitGroup
		for range 4 {
			running.Go(func() {
				err := r.hold(func() error {
					if r.close() != nil || freed.Load() != 0 {
						t.Error("freed while in use")
					}
					return nil
				})
				if err != nil && !errors.Is(err, ErrClosed) {
					t.Error(err)
				}
			})
		}
		running.Wait()
		if r.close() != nil || freed.Load() != 1 || !errors.Is(r.acquire(), ErrClosed) {
			t.Fatalf("freed %d times", freed.Load())
		}
	}
}
