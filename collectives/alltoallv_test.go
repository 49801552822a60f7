package collectives

import (
	"math"
	"testing"

	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/sys/nccl"
)

func TestAllToAllVChecksItsPieces(t *testing.T) {
	c := &Comm{raw: &nccl.Comm{Library: &nccl.Library{Version: 22203}}, rank: 1, size: 3}
	for _, test := range []struct {
		name   string
		change func(send, recv *pieces)
		want   string // part of the error, or empty for none
	}{
		{"packed", func(_, _ *pieces) {}, ""},
		{"received in reverse", func(_, recv *pieces) { recv.offsets = []int{5, 3, 0} }, ""},
		{"one piece sent to all", func(send, _ *pieces) { send.offsets = []int{0, 0, 0} }, ""},
		{"an empty piece inside another", func(_, recv *pieces) {
			recv.counts, recv.offsets = []int{0, 2, 3}, []int{1, 3, 0}
		}, ""},
		{"buffers that touch", func(send, recv *pieces) { recv.address = send.address + 24 }, ""},

		{"too few counts", func(send, _ *pieces) { send.counts = []int{1, 2} }, "2 counts for 3 ranks"},
		{"too few offsets", func(_, recv *pieces) { recv.offsets = []int{} }, "0 offsets for 3 ranks"},
		{"a negative count", func(send, _ *pieces) { send.counts[0] = -1 }, "rank 0's piece, of -1 elements"},
		{"a negative offset", func(send, _ *pieces) { send.offsets = []int{0, -1, 0} }, "at offset -1"},
		{"past the end", func(_, recv *pieces) { recv.counts[2] = 4 }, "outside the receive buffer of 6"},
		{"a count that overflows", func(send, _ *pieces) { send.counts[2] = math.MaxInt }, "outside the send buffer"},
		{"its own piece", func(send, _ *pieces) { send.counts[1] = 1 }, "sends 1 elements to itself, and receives 2"},
		{"types", func(_, recv *pieces) { recv.dataType = gpu.Int32 }, "the send buffer holds"},
		{"buffers that overlap", func(send, recv *pieces) { recv.address = send.address + 20 }, "buffers overlap"},
		{"pieces that overlap", func(_, recv *pieces) { recv.offsets = []int{5, 2, 0} }, "ranks 2 and 1 overlap"},
	} {
		t.Run(test.name, func(t *testing.T) {
			sixFloatsAt := func(address uintptr) *pieces {
				return &pieces{span: span{address: address, length: 6, dataType: gpu.Float32}, counts: []int{1, 2, 3}}
			}
			send, recv := sixFloatsAt(0x1000), sixFloatsAt(0x2000)
			test.change(send, recv)

			p := &process{T: t}
			err := c.checkAllToAllV(send, recv)
			if test.want == "" {
				p.ok(err)
				return
			}
			p.refused(err, ErrInvalid)
			p.says(err, test.want)
		})
	}
}

// allToAllV has each of three ranks send r elements of its row to rank r.
func (p *process) allToAllV(c *Comm) {
	send := p.row()
	sendCounts := []int{0, 1, 2}
	recvCounts := []int{p.rank, p.rank, p.rank}

	packed := p.blank(6)
	p.ok(AllToAllV(c, send, sendCounts, nil, packed, recvCounts, nil, p.stream))
	p.expect(c, packed, [][]float32{
		{-1, -1, -1, -1, -1, -1},
		{1, 11, 21, -1, -1, -1},
		{2, 3, 12, 13, 22, 23},
	}[p.rank]...)

	reversed := p.blank(6)
	p.ok(Group(p.ctx, func() error {
		return AllToAllV(c, send, sendCounts, []int{0, 2, 0}, reversed, recvCounts, []int{4, 2, 0}, p.stream)
	}))
	p.expect(c, reversed, [][]float32{
		{-1, -1, -1, -1, -1, -1},
		{23, -1, 13, -1, 3, -1},
		{21, 22, 11, 12, 1, 2},
	}[p.rank]...)
}
