package recording

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// This file mirrors plugins/profiler/format.h, which explains each field.

const (
	magic         = "NCCLRUN RECORD\n\x00"
	formatVersion = 1

	headerBytes = 4096
	groupBytes  = 128
	slotBytes   = 80

	groupSlots     = 1024
	leastRingSlots = 64
	mostRingSlots  = 1 << 20
	ringOffset     = headerBytes + groupSlots*groupBytes

	// mostRanks is far above any job's size. It keeps a damaged size from the judges, which allocate by it.
	mostRanks = activity.MaxRanks
)

// The bits of header.Gaps.
const (
	gapCommunicator = 1 << iota
	gapUnfinished
	gapGraph
)

// The values of slot.reports.
const (
	reportsTrue = iota
	reportsSomeEarly
	reportsAllEarly
	reportsNone
)

// endsEarlyBit shares a byte with slot.reports.
const endsEarlyBit = 1 << 7

var (
	kindNames = []string{
		"other", activity.AllReduce, activity.AllGather, activity.ReduceScatter, activity.Broadcast, activity.Reduce,
		activity.Send, activity.Receive,
	}
	typeNames = []string{
		"", "float32", "bfloat16", "float16", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float64",
		"float8_e4m3fn", "float8_e5m2",
	}
)

var le = binary.LittleEndian

type header struct {
	Magic                         [16]byte
	Version                       uint32
	RingSlots, LaunchesOnly       uint32
	NCCLVersion                   int32
	PID, Rank, WorldSize          int32
	Exited                        uint32
	Began, Heartbeat, ClockOffset int64
	Gaps                          uint32
	_                             [52]byte
	Tickets, SpareTickets         int64
	_                             [112]byte
	Host, Node                    [256]byte
	Job                           [512]byte
	GPU                           [16]byte
}

func (h *header) fileBytes() int64 { return ringOffset + int64(h.RingSlots)*slotBytes }

// gpu gives the device's UUID as nvidia-smi prints it, or "".
func (h *header) gpu() string {
	if h.GPU == [16]byte{} {
		return ""
	}
	return fmt.Sprintf("GPU-%x-%x-%x-%x-%x", h.GPU[:4], h.GPU[4:6], h.GPU[6:8], h.GPU[8:10], h.GPU[10:])
}

func (h *header) check() error {
	switch {
	case h.Version != formatVersion:
		return fmt.Errorf("the recording has format %d, and this ncclrun reads only format %d: "+
			"use the ncclrun that came with the recorder", h.Version, formatVersion)
	case h.RingSlots < leastRingSlots || h.RingSlots > mostRingSlots:
		return damaged("its ring has %d slots, and not from %d to %d", h.RingSlots, leastRingSlots, mostRingSlots)
	case h.Rank < activity.UnknownRank || h.Rank >= h.WorldSize || h.WorldSize > mostRanks:
		return damaged("it is of rank %d among %d", h.Rank, h.WorldSize)
	case h.Tickets < 0 || h.SpareTickets < 0:
		return damaged("its count of operations is negative")
	}
	return nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the recording is damaged: "+format, args...)
}

// groupIdentityBytes is the length of the part of a group that never changes while it keeps its slot.
const groupIdentityBytes = 92

type group struct {
	ID                                uint32
	Size, Place, Nodes                int32
	Hash                              uint64
	Opened                            int64
	Name                              [60]byte
	Uncounted                         uint32
	Closed                            int64
	Collectives, Calls, ReportedCalls int64
}

func (g *group) check(slot int) error {
	if int(g.ID%groupSlots) != slot || g.Place < 0 || g.Place >= g.Size || g.Size > mostRanks || g.Collectives < 0 {
		return damaged("communicator %#x has rank %d among %d, after %d collectives",
			g.Hash, g.Place, g.Size, g.Collectives)
	}
	return nil
}

type slot struct {
	ticket                     int64
	queued, bytes, sequence    int64
	group, launch              uint32
	peer                       int32
	kind, elementType          uint8
	channels, reports          uint8
	endsEarly                  bool
	started, stopped           uint16
	gpuStart, gpuEnd, finished int64
}

func ticketOf(raw []byte) int64 { return int64(le.Uint64(raw) / 2) }

// decodeSlot reports whether the slot's checksum holds. It uses no reflection, since a job has millions of slots.
func decodeSlot(raw []byte) (slot, bool) {
	s := slot{
		ticket:      ticketOf(raw),
		queued:      int64(le.Uint64(raw[8:])),
		bytes:       int64(le.Uint64(raw[16:])),
		sequence:    int64(le.Uint64(raw[24:])),
		group:       le.Uint32(raw[32:]),
		launch:      le.Uint32(raw[36:]),
		peer:        int32(le.Uint32(raw[40:])),
		kind:        raw[44],
		elementType: raw[45],
		channels:    raw[46],
		reports:     raw[47] &^ endsEarlyBit,
		endsEarly:   raw[47]&endsEarlyBit != 0,
		started:     le.Uint16(raw[52:]),
		stopped:     le.Uint16(raw[54:]),
		gpuStart:    int64(le.Uint64(raw[56:])),
		gpuEnd:      int64(le.Uint64(raw[64:])),
		finished:    int64(le.Uint64(raw[72:])),
	}
	return s, checksum(raw) == le.Uint32(raw[48:])
}

func checksum(raw []byte) uint32 {
	sum := uint64(ticketOf(raw))
	for offset := 8; offset < 48; offset += 8 {
		sum = (sum ^ le.Uint64(raw[offset:])) * 0x9e3779b97f4a7c15
		sum ^= sum >> 32
	}
	return uint32(sum)
}

// fits reports whether the slot's fields are possible in a group of that size.
func (s *slot) fits(size int) bool {
	if int(s.kind) >= len(kindNames) || int(s.elementType) >= len(typeNames) || s.reports > reportsNone {
		return false
	}
	needsPeer := kindNames[s.kind] == activity.Send || kindNames[s.kind] == activity.Receive
	hasPeer := s.peer >= 0 && int(s.peer) < size
	return (hasPeer || s.peer == -1 && !needsPeer) && s.bytes >= -1 && s.sequence >= 0
}

func (s *slot) allStopped() bool {
	return s.stopped > 0 && s.stopped >= uint16(s.channels) && s.stopped >= s.started
}

// text gives a field's text, made safe to print.
func text(field []byte) string {
	field, _, _ = bytes.Cut(field, []byte{0})
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, string(field))
}
