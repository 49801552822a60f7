package gpu_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"os/exec"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// smallFloat is a 16-bit or 8-bit floating-point type, with its values as plain bits.
type smallFloat struct {
	name    string
	sign    uint16 // The sign bit, which is the highest.
	largest uint16 // The bits of the largest finite number.
	narrow  func(float32) uint16
	widen   func(uint16) float32
}

func describeFloat[T interface {
	~uint8 | ~uint16
	Float32() float32
}](name string, sign, largest T, from func(float32) T) smallFloat {
	return smallFloat{
		name:    name,
		sign:    uint16(sign),
		largest: uint16(largest),
		narrow:  func(f float32) uint16 { return uint16(from(f)) },
		widen:   func(bits uint16) float32 { return T(bits).Float32() },
	}
}

// smallFloats lists the types in the order of testdata/convert.cpp.
func smallFloats() []smallFloat {
	return []smallFloat{
		describeFloat("Half", 0x8000, 0x7bff, gpu.HalfFromFloat32),
		describeFloat("BF16", 0x8000, 0x7f7f, gpu.BF16FromFloat32),
		describeFloat("E4M3", 0x80, 0x7e, gpu.E4M3FromFloat32),
		describeFloat("E5M2", 0x80, 0x7b, gpu.E5M2FromFloat32),
	}
}

// converted is what testdata/convert.cpp writes for one word.
type converted struct {
	Narrowed [4]uint16
	Widened  [4]float32
}

// toolkitFile finds a file or folder of the CUDA toolkit, by its path under the target's folder.
func toolkitFile(t *testing.T, path string) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(testenv.Tool(t, "cuda"), "targets/*", path))
	ok(t, err)
	if len(found) == 0 {
		t.Fatalf("the CUDA toolkit has no %s", path)
	}
	return found[0]
}

// convertWithCUDA builds testdata/convert.cpp, and runs it on words.
func convertWithCUDA(t *testing.T, words []uint32) []converted {
	testenv.NeedCommand(t, "c++")
	program := filepath.Join(t.TempDir(), "convert")
	compile := exec.Command("c++", "-O1", "-I", toolkitFile(t, "include"), "-o", program, "testdata/convert.cpp")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("compiling: %v\n%s", err, output)
	}

	input, err := binary.Append(nil, binary.LittleEndian, words)
	ok(t, err)
	run := exec.Command(program)
	run.Stdin = bytes.NewReader(input)
	output, err := run.Output()
	ok(t, err)

	results := make([]converted, len(words))
	_, err = binary.Decode(output, binary.LittleEndian, results)
	ok(t, err)
	return results
}

// sameNumber tells 0 from -0, and takes all NaNs as one.
func sameNumber(a, b float32) bool {
	return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
}

func TestConversionsAgreeWithCUDAsHeaders(t *testing.T) {
	// The first words are every value of every type, for widening. No type has a value or a rounding boundary that
	// needs a float32's low 12 bits, so the rest are every such point, and the float32 on each side of it.
	var words []uint32
	for bits := range uint32(1 << 16) {
		words = append(words, bits)
	}
	for upper := range uint32(1 << 20) {
		words = append(words, upper<<12-1, upper<<12, upper<<12+1)
	}
	want := convertWithCUDA(t, words)

	for column, typ := range smallFloats() {
		t.Run(typ.name, func(t *testing.T) {
			for i, word := range words {
				f := math.Float32frombits(word)
				if got, want := typ.narrow(f), want[i].Narrowed[column]; got != want {
					t.Fatalf("%v (bits %#x) rounds to bits %#x, want %#x", f, word, got, want)
				}
				if got, want := typ.widen(uint16(word)), want[i].Widened[column]; !sameNumber(got, want) {
					t.Fatalf("the low bits of %#x stand for %v, want %v", word, got, want)
				}
			}
		})
	}
}

func TestEveryFiniteValueSurvivesARoundTrip(t *testing.T) {
	for _, typ := range smallFloats() {
		for magnitude := range typ.largest + 1 {
			for _, bits := range []uint16{magnitude, typ.sign | magnitude} {
				if got := typ.narrow(typ.widen(bits)); got != bits {
					t.Fatalf("%s: bits %#x came back as %#x", typ.name, bits, got)
				}
			}
		}
	}
}

func TestRoundingGivesTheNearerNeighbourOrTheEvenOne(t *testing.T) {
	for _, typ := range smallFloats() {
		t.Run(typ.name, rapid.MakeCheck(func(t *rapid.T) {
			below := rapid.Uint16Range(0, typ.largest-1).Draw(t, "below")
			low, high := typ.widen(below), typ.widen(below+1)
			midpoint := low + (high-low)/2
			f := rapid.OneOf(rapid.Just(midpoint), rapid.Float32Range(low, high)).Draw(t, "f")

			want := below
			if f > midpoint || f == midpoint && below%2 == 1 {
				want++
			}
			if got := typ.narrow(f) &^ typ.sign; got != want {
				t.Fatalf("%v rounds to %v, want %v", f, typ.widen(got), typ.widen(want))
			}
		}))
	}
}
