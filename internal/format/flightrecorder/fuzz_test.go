package flightrecorder

import (
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func pipelineDump() dict {
	p := process{frames: stackOf("step")}
	world, stages := p.group("0", 0, 1, 2), p.group("1", 0, 2)
	world.coalesce("_broadcast_oop", "ALLGATHER_coalesced", 1)
	stages.single(to(1))
	stages.batch(from(1)).hang()
	return p.dump()
}

func FuzzPickle(f *testing.F) {
	f.Add(contentOf(f, hangPickle))
	f.Add(contentOf(f, "testdata/converted/rank_0.pkl"))
	f.Add(encodePickle(pipelineDump()))
	f.Add([]byte("\x80\x02](](K\x01e](K\x01eK\x02ae."))
	f.Fuzz(func(t *testing.T, data []byte) {
		checkAnyInput(t, data)
		checkFolding(t, data)
	})
}

// checkFolding checks that folding a pickle's repeats does not change what it holds.
func checkFolding(t *testing.T, data []byte) {
	if checkPickle(data) != nil {
		return
	}
	want, wantErr := unpickle(data)
	got, err := unpickle(foldRepeats(data))
	sameFloats := cmp.Comparer(func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) })
	sameLongs := cmp.Comparer(func(a, b *big.Int) bool { return a.Cmp(b) == 0 })
	// DeepEqual is quick, but takes no NaN for equal to itself.
	isSame := reflect.DeepEqual(want, got) || cmp.Equal(want, got, sameFloats, sameLongs)
	if !isSame || (err == nil) != (wantErr == nil) {
		t.Fatalf("folded, it gives %v, %v; want %v, %v", got, err, want, wantErr)
	}
}

func TestFoldingShrinksADump(t *testing.T) {
	data := encodePickle(trainingDump(true))
	if folded := foldRepeats(data); len(folded) > len(data)*2/3 {
		t.Errorf("%d bytes folded to %d", len(data), len(folded))
	}
	checkFolding(t, data)
}

func FuzzJSON(f *testing.F) {
	text, err := json.Marshal(pipelineDump())
	if err != nil {
		f.Fatal(err)
	}
	f.Add(text)
	f.Add(contentOf(f, hangJSON))
	f.Fuzz(checkAnyInput)
}

// checkAnyInput checks that whatever is read is safe for a judge to index by.
func checkAnyInput(t *testing.T, data []byte) {
	Recognize(data)
	d, err := parse(data)
	if err != nil {
		return
	}
	record := d.record(0, time.Time{})
	for _, g := range record.Groups {
		if g.Size != len(g.Members) || g.Place < -1 || g.Size > 0 && g.Place >= g.Size || g.Launched < 0 {
			t.Fatalf("a group is %+v", g)
		}
	}
	for _, op := range record.Operations {
		g := record.Groups[op.Group]
		if op.Name == "" || op.Bytes < -1 || op.Sequence < 0 || op.Duration < 0 {
			t.Fatalf("an operation is %+v", op)
		}
		if op.Peer < -1 || g.Size > 0 && int(op.Peer) >= g.Size || !op.IsPointToPoint() && op.Sequence > g.Launched {
			t.Fatalf("%+v does not fit %+v", op, g)
		}
	}
	if record.Dropped < 0 {
		t.Fatalf("Dropped is %d", record.Dropped)
	}
}
