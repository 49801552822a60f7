#include "host.h"

#include <string.h>

// Both functions take each piece of the run in whole vectors, and then the few bytes that are left of it.

void pattern_fill(const Recipe *restrict r, char *restrict dst) {
  Lookup tables = {.onTurn = r->tables.onTurn, .offTurn = r->tables.offTurn};
  for (uint64_t start = 0; start < r->length; start += r->piece) {
    Cursor cursor = seek(r, start / r->piece, 0, 1);
    uint64_t end = start + pieceLength(r, start);

    uint64_t at = start;
    for (; at + VECTOR <= end; at += VECTOR) {
      Vector v = next(r, tables, &cursor);
      memcpy(dst + at, &v.lo, sizeof v.lo);
      memcpy(dst + at + sizeof v.lo, &v.hi, sizeof v.hi);
    }

    Vector tail = next(r, tables, &cursor);
    memcpy(dst + at, &tail, end - at);
  }
}

Tally pattern_check(const Recipe *r, const char *src) {
  Lookup tables = {.onTurn = r->tables.onTurn, .offTurn = r->tables.offTurn};
  Tally tally = {0};
  for (uint64_t start = 0; start < r->length; start += r->piece) {
    Cursor cursor = seek(r, start / r->piece, 0, 1);
    uint64_t end = start + pieceLength(r, start);

    uint64_t at = start;
    for (; at + VECTOR <= end; at += VECTOR) {
      Vector want = next(r, tables, &cursor);
      Vector got;
      memcpy(&got, src + at, VECTOR);
      if (!matches(r, got, want)) tallyWrong(r, &tally, got, want, at, VECTOR);
    }

    Vector wantTail = next(r, tables, &cursor);
    Vector gotTail = {0};
    memcpy(&gotTail, src + at, end - at);
    tallyWrong(r, &tally, gotTail, wantTail, at, end - at);
  }
  return tally;
}
