package tcp

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"net/netip"
	"sync"

	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/tcp/wire"
)

// roster is what a process learns by joining.
type roster struct {
	rank, size int
	job        uint64
	addresses  addresses
	// introductions unpacks them when it is first called.
	introductions func() []byte
	absences      []transport.Absence
	// absent holds the ranks of the absences.
	absent map[int]bool
}

func newRoster(rank int, sent *wire.Roster, coordinator netip.Addr) (roster, error) {
	r := roster{
		rank:          rank,
		size:          int(sent.GetSize()),
		job:           sent.GetJob(),
		addresses:     addresses{table: sent.GetAddresses(), ranks: int(sent.GetSize()), coordinator: coordinator},
		introductions: sync.OnceValue(func() []byte { return decompress(sent.GetIntroductions()) }),
		absent:        map[int]bool{},
	}
	if r.rank < 0 || r.rank >= r.size || !r.addresses.valid() {
		return roster{}, errors.New("the coordinator sent a list of addresses that does not fit the job's size")
	}
	for _, entry := range sent.GetAbsences() {
		absence := transport.Absence{Host: entry.GetHost(), TooFew: entry.GetTooFew(), Text: entry.GetText()}
		for _, rank := range entry.GetRanks() {
			absence.Ranks = append(absence.Ranks, int(rank))
			r.absent[int(rank)] = true
		}
		r.absences = append(r.absences, absence)
	}
	return r, nil
}

// compress makes the introductions about a third of their size with one rank on each host, and far less with several.
// The coordinator sends them to every rank, so their size counts with the square of the job's.
func compress(data []byte) []byte {
	var packed bytes.Buffer
	// With a valid level and a buffer in memory, nothing here can fail.
	writer, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	_, _ = writer.Write(data)
	_ = writer.Close()
	return packed.Bytes()
}

// decompress gives nothing for damaged data, which the reader of the introductions then reports.
func decompress(packed []byte) []byte {
	data, err := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
	if err != nil {
		return nil
	}
	return data
}
