package pattern

/*
#cgo CFLAGS: -O3
#include <string.h>
#include "sequence.h"

static void fill(const Recipe *restrict r, char *restrict dst) {
  Lookup tables = {r->tables.onTurn, r->tables.offTurn};
  for (uint64_t start = 0; start < r->length; start += r->piece) {
    Cursor c = seek(r, start / r->piece, 0, 1);
    uint64_t at = start, end = start + pieceLength(r, start);
    for (; at + VECTOR <= end; at += VECTOR) {
      Vector v = next(r, tables, &c);
      memcpy(dst + at, &v.lo, 8);
      memcpy(dst + at + 8, &v.hi, 8);
    }
    Vector tail = next(r, tables, &c);
    memcpy(dst + at, &tail, end - at);
  }
}

static Tally check(const Recipe *r, const char *src) {
  Lookup tables = {r->tables.onTurn, r->tables.offTurn};
  Tally tally = {0, 0};
  for (uint64_t start = 0; start < r->length; start += r->piece) {
    Cursor c = seek(r, start / r->piece, 0, 1);
    uint64_t at = start, end = start + pieceLength(r, start);
    for (; at + VECTOR <= end; at += VECTOR) {
      Vector got, want = next(r, tables, &c);
      memcpy(&got, src + at, VECTOR);
      if (!matches(r, got, want)) tallyWrong(r, &tally, got, want, at, VECTOR);
    }
    Vector tail = {0, 0};
    memcpy(&tail, src + at, end - at);
    tallyWrong(r, &tally, tail, next(r, tables, &c), at, end - at);
  }
  return tally;
}
*/
import "C"

import (
	"encoding/binary"
	"unsafe"
)

// Fill writes the run that s describes over dst.
func Fill(dst []byte, s Spec) {
	r := s.Recipe(int64(len(dst) / s.Type.Size()))
	C.fill(&r.c, (*C.char)(unsafe.Pointer(unsafe.SliceData(dst))))
}

// Check compares every element of got with the run that s describes.
func Check(got []byte, s Spec) Mismatch {
	size := int64(s.Type.Size())
	r := s.Recipe(int64(len(got)) / size)
	tally := C.check(&r.c, (*C.char)(unsafe.Pointer(unsafe.SliceData(got))))
	if tally.count == 0 {
		return Mismatch{}
	}
	index := int64(^tally.notFirst) / size
	var bits [8]byte
	copy(bits[:size], got[index*size:])
	return Mismatch{Count: int64(tally.count), Index: index, Want: s.At(index), Got: binary.LittleEndian.Uint64(bits[:])}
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
