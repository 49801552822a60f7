package recording

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// This file copies a recording that may be changing, and keeps only the parts that were whole.
//
// It reads, and does not map, since a mapped file that someone cuts short would raise SIGBUS. A read may see a write
// in part. But no field of a slot returns to an earlier value, so a slot that reads the same twice was so in between.

// slotTries is how often a slot that keeps changing is read again. Each of up to 64 channels changes it twice.
const slotTries = 160

// snapshot is a recording at about one moment.
type snapshot struct {
	header header
	groups []group // in the order of their making
	slots  []slot  // in the order of their launch
	// unreportedCalls says that NCCL has launched collectives without an event, or is held up before their launch.
	unreportedCalls bool
	cut, damaged    bool
}

func takeSnapshot(file io.ReaderAt, size int64) (*snapshot, error) {
	// The groups come first, so that their counts and their closing are no later than the operations.
	earlier, err := readAt(file, headerBytes, groupSlots*groupBytes)
	if err != nil {
		return nil, err
	}
	s := &snapshot{}
	if err := s.readHeader(file, size); err != nil {
		return nil, err
	}
	if err := s.readRing(file); err != nil {
		return nil, err
	}
	later, err := readAt(file, headerBytes, groupSlots*groupBytes)
	if err != nil {
		return nil, err
	}
	return s, s.decodeGroups(earlier, later)
}

// readAt gives fewer bytes if the file ends sooner.
func readAt(file io.ReaderAt, offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

func (s *snapshot) readHeader(file io.ReaderAt, size int64) error {
	raw, err := readAt(file, 0, headerBytes)
	if err != nil {
		return err
	}
	if !Recognize(raw) {
		return errors.New("this is no recording of ncclrun's")
	}
	if _, err := binary.Decode(raw, le, &s.header); err != nil {
		return fmt.Errorf("the recording is cut short within its header, at %d bytes", len(raw))
	}
	if err := s.header.check(); err != nil {
		return err
	}
	if size > s.header.fileBytes() {
		return damaged("it has %d bytes, and its header says %d", size, s.header.fileBytes())
	}
	s.cut = size < s.header.fileBytes()
	return nil
}

// decodeGroups keeps the groups that held their slots from the earlier reading of the table to the later.
func (s *snapshot) decodeGroups(earlier, later []byte) error {
	for index := range min(len(earlier), len(later)) / groupBytes {
		raw, rawLater := earlier[index*groupBytes:], later[index*groupBytes:]
		if le.Uint32(raw) == 0 || !bytes.Equal(raw[:groupIdentityBytes], rawLater[:groupIdentityBytes]) {
			continue
		}
		var both [2]group
		if _, err := binary.Decode(slices.Concat(raw[:groupBytes], rawLater[:groupBytes]), le, &both); err != nil {
			return err
		}
		if err := both[0].check(index); err != nil {
			return err
		}
		both[0].Uncounted = both[1].Uncounted
		both[0].ReportedCalls = both[1].ReportedCalls
		s.groups = append(s.groups, both[0])
		s.unreportedCalls = s.unreportedCalls || both[0].Calls > both[0].ReportedCalls
	}
	slices.SortStableFunc(s.groups, func(a, b group) int { return cmp.Compare(a.Opened, b.Opened) })
	return nil
}

// readRing keeps the operations that had been launched when the header was read.
func (s *snapshot) readRing(file io.ReaderAt) error {
	ringSlots := int64(s.header.RingSlots)
	first, err := readAt(file, ringOffset, min(s.header.Tickets, ringSlots)*slotBytes)
	if err != nil {
		return err
	}
	second, err := readAt(file, ringOffset, int64(len(first)))
	if err != nil {
		return err
	}

	count := int64(len(second) / slotBytes)
	s.slots = make([]slot, 0, count)
	for index := range count {
		from, to := index*slotBytes, (index+1)*slotBytes
		raw, err := steadySlot(file, ringOffset+from, first[from:to], second[from:to])
		if err != nil {
			return err
		}
		if raw == nil || ticketOf(raw) == 0 {
			continue
		}
		decoded, intact := decodeSlot(raw)
		switch {
		case !intact || (decoded.ticket-1)%ringSlots != index:
			s.damaged = true
		case decoded.ticket <= s.header.Tickets:
			s.slots = append(s.slots, decoded)
		}
	}
	slices.SortFunc(s.slots, func(a, b slot) int { return cmp.Compare(a.ticket, b.ticket) })
	return nil
}

// steadySlot reads a slot until two readings in a row agree. It returns nil if they never do.
func steadySlot(file io.ReaderAt, offset int64, previous, latest []byte) ([]byte, error) {
	for range slotTries {
		if bytes.Equal(previous, latest) {
			return latest, nil
		}
		next, err := readAt(file, offset, slotBytes)
		if err != nil || len(next) < slotBytes {
			return nil, err
		}
		previous = latest
		latest = next
	}
	return nil, nil
}
