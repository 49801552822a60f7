package recording_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// These are places in a file of format 1.
const (
	versionAt   = 16
	ringSlotsAt = 20
	rankAt      = 36
	worldSizeAt = 40
	ticketsAt   = 128
	hostAt      = 256
	groupsAt    = 4096
	ringAt      = groupsAt + 1024*groupBytes
	groupBytes  = 128
	slotBytes   = 80
)

// format1 gives a recording of everyKind, by a process that was then killed. It must stay readable, so it is never made
// again.
func format1(t testing.TB) []byte {
	t.Helper()
	packed, err := os.ReadFile("testdata/format1.ncclrec.gz")
	testenv.Must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	testenv.Must(t, err)
	data, err := io.ReadAll(reader)
	testenv.Must(t, err)
	return data
}

func saved(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "recording")
	testenv.Must(t, os.WriteFile(path, data, 0o600))
	return path
}

func patched(data []byte, at int, value int32) []byte {
	data = slices.Clone(data)
	binary.LittleEndian.PutUint32(data[at:], uint32(value))
	return data
}

func TestFormat1StaysReadable(t *testing.T) {
	t.Parallel()
	data := format1(t)
	want(t, "recognized", recording.Recognize(data[:4096]), true)
	r := read(t, saved(t, data))
	checkEveryKind(t, r, nccl232)
	want(t, "identity", []any{r.Host, r.Node, r.Job, r.Rank, r.WorldSize, r.Life},
		[]any{"host", "node7", "slurm 12", 1, 4, activity.Died})
}

func TestOtherFilesAreNotRecognized(t *testing.T) {
	t.Parallel()
	for _, head := range []string{"", "NCCLRUN", "NCCLRUN RECORD\nhost:1:1 NCCL INFO", string(make([]byte, 4096))} {
		if recording.Recognize([]byte(head)) {
			t.Errorf("%.40q is taken for a recording", head)
		}
	}
}

func TestWrongFilesAreRefused(t *testing.T) {
	t.Parallel()
	data := format1(t)
	pipe := filepath.Join(t.TempDir(), "pipe")
	testenv.Must(t, syscall.Mkfifo(pipe, 0o600))
	huge := saved(t, data)
	testenv.Must(t, os.Truncate(huge, 1<<33))

	for _, c := range []struct{ path, says string }{
		{saved(t, nil), "no recording"},
		{saved(t, data[:100]), "cut short within its header"},
		{saved(t, patched(data, versionAt, 2)), "has format 2"},
		{saved(t, patched(data, ringSlotsAt, 0)), "ring has 0 slots"},
		{saved(t, patched(data, ringSlotsAt, 1<<30)), "ring has 1073741824 slots"},
		{saved(t, patched(data, rankAt, 4)), "rank 4 among 4"},
		{saved(t, patched(data, worldSizeAt, 1<<30)), "among 1073741824"},
		{saved(t, patched(data, ticketsAt+4, -1)), "negative"},
		{saved(t, patched(data, groupsAt+8, 4)), "communicator 0x0 has rank 4 among 4"},
		{huge, "it has 8589934592 bytes"},
		{pipe, "plain file"},
		{t.TempDir(), "plain file"},
		{pipe + "-missing", "no such file"},
	} {
		_, err := recording.Read(c.path)
		if err == nil || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), c.path) {
			t.Errorf("the error should have the path and %q, and is %v", c.says, err)
		}
	}
}

func TestACutFileIsReadAsFarAsItGoes(t *testing.T) {
	t.Parallel()
	data := format1(t)
	whole := read(t, saved(t, data))
	for _, c := range []struct{ bytes, groups, operations int }{
		{groupsAt, 0, 0},
		{groupsAt + 2*groupBytes - 1, 1, 0},
		{ringAt + 4*slotBytes - 1, 2, 3},
		{len(data) - 1, 2, 10},
	} {
		r := read(t, saved(t, data[:c.bytes]))
		if !slices.Equal(r.Operations, whole.Operations[:c.operations]) || len(r.Groups) != c.groups {
			t.Errorf("%+v: there are %d groups, and the operations %+v", c, len(r.Groups), r.Operations)
		}
		want(t, "dropped", r.Dropped, int64(10-c.operations))
		wantGaps(t, r, "cut short")
	}
}

// A copy of a live file may hold a slot that is part one operation and part another.
func TestATornSlotIsLeftOut(t *testing.T) {
	t.Parallel()
	data := format1(t)
	whole := read(t, saved(t, data))
	for _, replaced := range []int{8, 16, 24, slotBytes} {
		torn := slices.Clone(data)
		copy(torn[ringAt:ringAt+replaced], data[ringAt+slotBytes:])
		r := read(t, saved(t, torn))
		want(t, "operations", r.Operations, whole.Operations[1:])
		wantGaps(t, r, "damaged")
	}
}

func TestAProcessMayDieWithinAWrite(t *testing.T) {
	t.Parallel()
	data := format1(t)
	whole := read(t, saved(t, data))
	const busy = 1

	updating := read(t, saved(t, patched(data, ringAt+8*slotBytes, 2*9|busy)))
	want(t, "operations, with one being updated", updating.Operations, whole.Operations)
	filling := read(t, saved(t, patched(data, ringAt+9*slotBytes, busy)))
	want(t, "operations, with one being added", filling.Operations, whole.Operations[:9])
	wantGaps(t, filling)
}

// The fuzzer changes the three parts that are in use, and not the empty space between them.
func FuzzRead(f *testing.F) {
	data := format1(f)
	f.Add(data[:hostAt+8], data[groupsAt:groupsAt+2*groupBytes], data[ringAt:ringAt+10*slotBytes], uint32(len(data)))
	f.Add(data[:hostAt+8], data[groupsAt:groupsAt+groupBytes], data[ringAt:ringAt+slotBytes], uint32(ringAt+90))
	path := saved(f, nil)

	f.Fuzz(func(t *testing.T, header, groups, ring []byte, length uint32) {
		file := make([]byte, len(data))
		copy(file, header)
		copy(file[groupsAt:], groups)
		copy(file[ringAt:], ring)
		testenv.Must(t, os.WriteFile(path, file[:min(int(length), len(file))], 0o600))
		r, err := recording.Read(path)
		if err != nil {
			return
		}

		if r.Rank < activity.UnknownRank || r.Rank >= r.WorldSize || r.Dropped < 0 {
			t.Errorf("rank %d of %d has dropped %d", r.Rank, r.WorldSize, r.Dropped)
		}
		for _, o := range r.Operations {
			g := r.Groups[o.Group]
			counted := o.IsPointToPoint() || o.Sequence <= g.Launched
			if g.Place >= g.Size || int(o.Peer) >= g.Size || o.Duration < 0 || !counted {
				t.Errorf("%+v cannot be in %+v", o, g)
			}
		}
	})
}
