package ongpu

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/backend/pattern"
	"github.com/ncclrun/ncclrun/internal/model/element"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/tools/kernelbuild"
)

func TestKernelsAreFresh(t *testing.T) {
	if err := kernelbuild.CheckFresh("ongpu.go"); err != nil {
		t.Fatal(err)
	}
}

// fixture is a verifier on the first GPU, with a stream and some memory.
type fixture struct {
	*Verifier
	stream *gpu.Stream
	memory gpu.Buffer[uint8]
}

func newFixture(t testing.TB, bytes int) (f fixture) {
	testenv.NeedGPU(t)
	dev, err := gpu.Open(0)
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, dev.Close()) })

	f.Verifier, err = New(dev)
	testenv.Must(t, err)
	f.stream, err = dev.NewStream()
	testenv.Must(t, err)
	f.memory, err = gpu.Alloc[uint8](dev, bytes)
	testenv.Must(t, err)
	return f
}

func (f fixture) wantCheck(t *testing.T, view gpu.View, spec pattern.Spec, want pattern.Mismatch) {
	t.Helper()
	got, err := f.Check(f.stream, view, spec)
	testenv.Must(t, err)
	if got != want {
		t.Errorf("%d elements of %+v: the GPU found %+v, want %+v", view.Len(), spec, got, want)
	}
}

// run is a spec, and its place in memory in elements.
type run struct {
	spec          pattern.Spec
	offset, count int
}

const longestRun = 24 << 20 // bytes, enough for every block to take several batches

func randomRun(random *rand.Rand, spec pattern.Spec, mostBytes int) run {
	spec.Ranks = []int{1, 2, 3, 8, 100, 100_000}[random.IntN(6)]
	if !pattern.Checkable(spec.Type, spec.Op, spec.Ranks) {
		spec.Ranks = 5
	}
	spec.Rank = random.IntN(spec.Ranks)
	spec.Round = random.Uint64()
	spec.Inverted = random.IntN(4) == 0

	r := run{spec: spec, count: 1 + random.IntN(mostBytes/spec.Type.Size())}
	if random.IntN(2) == 0 {
		r.offset = random.IntN(16)
		r.spec.First = random.Int64N(1 << 40)
	}
	if spec.Kind == pattern.Moved && random.IntN(2) == 0 {
		r.spec.Chunk = int64((1 + random.IntN(mostBytes/64+1)) * 16 / spec.Type.Size())
	}
	return r
}

// runs covers every type, operator and kind: short, long, aligned and not.
func runs() []run {
	random := rand.New(rand.NewPCG(1, 1))
	var all []run
	for _, typ := range element.Types() {
		for _, op := range element.Ops() {
			for _, kind := range []pattern.Kind{pattern.Moved, pattern.Input, pattern.Reduced} {
				spec := pattern.Spec{Kind: kind, Type: typ, Op: op}
				all = append(all, randomRun(random, spec, []int{48, 100_000}[random.IntN(2)]))
				if random.IntN(6) == 0 {
					all = append(all, randomRun(random, spec, longestRun))
				}
			}
		}
	}
	return all
}

const margin = 64 // bytes

// place gives the run's memory with a margin on each side, and the run's bounds in that.
func (f fixture) place(r run) (whole gpu.Buffer[uint8], from, to int) {
	from = margin + r.offset*r.spec.Type.Size()
	to = from + r.count*r.spec.Type.Size()
	return f.memory.Slice(0, to+margin), from, to
}

func TestFillAgreesWithTheHostAndStaysInBounds(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2*longestRun)
	for _, r := range runs() {
		whole, from, to := f.place(r)
		got, want := make([]byte, whole.Len()), make([]byte, whole.Len())
		pattern.Fill(want[from:to], r.spec)
		testenv.Must(t, whole.Zero(f.stream))
		testenv.Must(t, f.Fill(f.stream, whole.Slice(from, to).As(gpu.DataType(r.spec.Type)), r.spec))
		testenv.Must(t, whole.Read(f.stream, got))
		if !bytes.Equal(got, want) {
			inside := pattern.Check(got[from:to], r.spec)
			t.Errorf("%+v: the margins are %x and %x, want zeros; wrong inside: %+v", r, got[:from], got[to:], inside)
		}
	}
}

func TestCheckFindsWhatTheHostFinds(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2*longestRun)
	random := rand.New(rand.NewPCG(2, 2))
	faults := []func(data []byte, s pattern.Spec){
		func(data []byte, _ pattern.Spec) { data[random.IntN(len(data))] ^= 8 << random.IntN(5) },
		func(data []byte, _ pattern.Spec) { data[random.IntN(len(data))] ^= 1 },
		func(data []byte, _ pattern.Spec) { data[0] ^= 0x80 },
		func(data []byte, _ pattern.Spec) { data[len(data)-1] ^= 0x80 },
		func(data []byte, _ pattern.Spec) { copy(data, data[len(data)/2:]) },
		func(data []byte, s pattern.Spec) {
			s.Round--
			pattern.Fill(data, s)
		},
		func(data []byte, s pattern.Spec) {
			s.Inverted = !s.Inverted
			pattern.Fill(data, s)
		},
	}

	all := runs()
	caught := 0
	for i, r := range all {
		whole, from, to := f.place(r)
		memory := whole.Slice(from, to)
		testenv.Must(t, f.Fill(f.stream, memory.As(gpu.DataType(r.spec.Type)), r.spec))
		f.wantCheck(t, memory.As(gpu.DataType(r.spec.Type)), r.spec, pattern.Mismatch{})

		data := make([]byte, to-from)
		pattern.Fill(data, r.spec)
		faults[i%len(faults)](data, r.spec)
		testenv.Must(t, memory.Write(f.stream, data))
		want := pattern.Check(data, r.spec)
		f.wantCheck(t, memory.As(gpu.DataType(r.spec.Type)), r.spec, want)
		caught += int(min(want.Count, 1))
	}
	if caught < len(all)*9/10 { // A few faults change nothing, or stay within avg's tolerance.
		t.Errorf("only %d of %d faults made data wrong", caught, len(all))
	}
}

func TestCountsAbove32Bits(t *testing.T) {
	t.Parallel()
	const count = 1<<32 + 1<<20 + 5
	f := newFixture(t, count+3)
	memory := f.memory.Slice(3, count+3)
	for _, spec := range []pattern.Spec{
		{Kind: pattern.Moved, Type: element.Uint8, Chunk: 1 << 31},
		{Kind: pattern.Input, Type: element.Uint8, Op: element.Max, Ranks: 7, Rank: 2},
	} {
		testenv.Must(t, f.Fill(f.stream, memory.View, spec))
		f.wantCheck(t, memory.View, spec, pattern.Mismatch{})

		const index = 1<<32 + 12345
		want := spec.At(index)
		testenv.Must(t, memory.Slice(index, index+1).Write(f.stream, []byte{^byte(want)}))
		f.wantCheck(t, memory.View, spec, pattern.Mismatch{Count: 1, Index: index, Want: want, Got: want ^ 0xff})

		spec.Inverted = true
		f.wantCheck(t, memory.View, spec, pattern.Mismatch{Count: count - 1, Want: spec.At(0), Got: spec.At(0) ^ 0xff})
	}
}

func TestWrongViewsAreRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 64)
	spec := pattern.Spec{Type: element.Float32}
	for _, view := range []gpu.View{f.memory.View, f.memory.As(gpu.Float32).Slice(0, 17), {}} {
		_, checkErr := f.Check(f.stream, view, spec)
		if checkErr == nil {
			t.Errorf("Check accepts a view of %d %v", view.Len(), view.Type())
			continue
		}
		if fillErr := f.Fill(f.stream, view, spec); fmt.Sprint(fillErr) != checkErr.Error() {
			t.Errorf("Fill gave %v, want what Check gave: %v", fillErr, checkErr)
		}
	}
	f.wantCheck(t, f.memory.As(gpu.Float32).Slice(0, 0), spec, pattern.Mismatch{})
}
