package pattern

// #cgo CFLAGS: -O3
// #include "host.h"
import "C"

import (
	"encoding/binary"
	"unsafe"
)

// Fill writes the run that s describes over dst.
func Fill(dst []byte, s Spec) {
	r := s.Recipe(int64(len(dst) / s.Type.Size()))
	C.pattern_fill(&r.c, (*C.char)(unsafe.Pointer(unsafe.SliceData(dst))))
}

// Check compares every element of got with the run that s describes.
func Check(got []byte, s Spec) Mismatch {
	size := int64(s.Type.Size())
	r := s.Recipe(int64(len(got)) / size)
	tally := C.pattern_check(&r.c, (*C.char)(unsafe.Pointer(unsafe.SliceData(got))))
	if tally.count == 0 {
		return Mismatch{}
	}

	index := int64(^tally.notFirst) / size // The tally holds the complement of the first offset.
	var bits [8]byte
	copy(bits[:size], got[index*size:])
	return Mismatch{
		Count: int64(tally.count),
		Index: index,
		Want:  s.At(index),
		Got:   binary.LittleEndian.Uint64(bits[:]),
	}
}

// At gives the bits of one element of the run.
func (s Spec) At(index int64) uint64 {
	if s.Kind == Moved && s.Chunk != 0 {
		s.Rank += int(index / s.Chunk)
		index %= s.Chunk
	}
	s.First += index

	var bits [8]byte
	Fill(bits[:s.Type.Size()], s)
	return binary.LittleEndian.Uint64(bits[:])
}
