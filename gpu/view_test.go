package gpu

import (
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

// goType is what TypeOf and the compiler say of an Element.
type goType struct {
	dataType DataType
	size     int
}

func goTypeOf[T Element]() goType {
	var zero T
	return goType{dataType: TypeOf[T](), size: int(unsafe.Sizeof(zero))}
}

func TestEveryTypeHasAGoTypeOfItsSize(t *testing.T) {
	got := []goType{
		goTypeOf[int8](), goTypeOf[uint8](), goTypeOf[int32](), goTypeOf[uint32](),
		goTypeOf[int64](), goTypeOf[uint64](), goTypeOf[Half](), goTypeOf[float32](),
		goTypeOf[float64](), goTypeOf[BF16](), goTypeOf[E4M3](), goTypeOf[E5M2](),
	}
	for i, typ := range DataTypes() {
		if want := (goType{dataType: typ, size: typ.Size()}); got[i] != want {
			t.Errorf("%v: got %+v, want %+v", typ, got[i], want)
		}
	}
}

func TestNoViewLeavesItsMemoryOrLosesItsError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// start and end are the addresses that v should span, for as long as every step has been valid.
		start := 4096
		end := start + rapid.IntRange(0, 200).Draw(t, "bytes")
		valid := true
		v := View{memory: &resource{}, address: uintptr(start), length: end - start, dataType: Uint8}

		for range rapid.IntRange(1, 4).Draw(t, "steps") {
			typ := rapid.SampledFrom(DataTypes()).Draw(t, "type")
			length := (end - start) / typ.Size()
			from := rapid.IntRange(-1, length/2).Draw(t, "from")
			to := rapid.IntRange(length/2-1, length+1).Draw(t, "to")
			valid = valid && start%typ.Size() == 0 && 0 <= from && from <= to && to <= length
			start, end = start+from*typ.Size(), start+to*typ.Size()

			v = v.As(typ).Slice(from, to)
			pointer, err := v.Pointer()
			switch {
			case valid != (err == nil):
				t.Fatalf("the view's error is %v, but the steps being valid is %v", err, valid)
			case !valid:
				start, end = 0, 0
			case int(pointer) != start:
				t.Fatalf("the view starts at %d, want %d", pointer, start)
			case v.Bytes() != end-start:
				t.Fatalf("the view has %d bytes, want %d", v.Bytes(), end-start)
			case v.Type() != typ:
				t.Fatalf("the view has type %v, want %v", v.Type(), typ)
			}
		}
	})
}
