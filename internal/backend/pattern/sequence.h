// The one definition of every sequence, compiled for the host by cgo and for the GPU by nvcc.
// It works on 16-byte vectors and knows nothing of types or operators: those are in the recipe's tables.
#pragma once
#include <stdint.h>

#ifdef __CUDACC__
#define SHARED_FN static __device__ __forceinline__
#define TABLE_COPIES 32 // interleaved, so that each lane of a warp has a bank of shared memory to itself
#else
#define SHARED_FN static inline __attribute__((always_inline))
#define TABLE_COPIES 1
#endif

enum { VECTOR = 16, TABLE_WORDS = 128 };

// A hash of the index picks an entry. A rank sends it from onTurn or offTurn as its turn comes and goes.
typedef struct {
  uint32_t onTurn[TABLE_WORDS], offTurn[TABLE_WORDS];
} Tables;

// A Lookup points at one copy of each table.
typedef struct {
  const uint32_t *onTurn, *offTurn;
} Lookup;

// Offsets and lengths are in bytes.
typedef struct {
  Tables tables;
  uint64_t first;  // where in the sequence each piece starts
  uint64_t length; // of the whole run
  uint64_t piece;  // length of each piece but the last
  uint64_t ones;   // a 1 in every element of a 64-bit word
  uint32_t seed[2];
  uint32_t size;   // of an element
  uint32_t moved;  // whether to use raw hash bits instead of the tables
  uint32_t rank;   // of the first piece
  uint32_t period; // from one turn to the next; 0 if it is always this rank's turn
  uint32_t turn;   // the first one in the sequence
  uint32_t comb;   // a bit for each byte on turn, in a vector that starts with a turn
  uint32_t invert; // all ones or zero
  uint32_t ulps;   // tolerance, 3 at most
} Recipe;

typedef struct {
  uint64_t lo, hi;
} Vector;

// A Cursor steps through a piece without dividing.
typedef struct {
  uint64_t index;  // of the sequence's vector that holds the next byte
  uint32_t skew;   // where in that vector the byte is
  uint32_t wait;   // from that vector's start to the next turn
  uint32_t stride; // in vectors
  uint32_t strideWait, vectorWait; // a stride and one vector, modulo the period
  uint32_t signature;              // of the sending rank
} Cursor;

SHARED_FN uint32_t scramble(uint32_t x, uint32_t odd) {
  x *= odd;
  return x ^ x >> 15;
}

SHARED_FN uint64_t join(uint32_t lo, uint32_t hi) { return (uint64_t)hi << 32 | lo; }

SHARED_FN Cursor seek(const Recipe *r, uint32_t piece, uint64_t offset, uint32_t stride) {
  uint64_t at = r->first + offset;
  uint32_t rank = r->rank + piece;
  Cursor c = {at / VECTOR, (uint32_t)(at % VECTOR), 0, stride, 0, 0, 0};
  // Ranks within a block of 256 differ in every byte, not just in most.
  c.signature = (rank & 255) * 0x01010101u ^ scramble(scramble(rank >> 8, 0x9e3779b1u), 0x85ebca6bu);
  if (r->period) {
    c.wait = (r->turn + r->period - (uint32_t)((at - c.skew) % r->period)) % r->period;
    c.strideWait = stride * VECTOR % r->period;
    c.vectorWait = VECTOR % r->period;
  }
  return c;
}

SHARED_FN uint32_t waitAfter(const Recipe *r, uint32_t wait, uint32_t passed) {
  return wait - passed + (wait < passed ? r->period : 0);
}

// byteMask widens the low four bits to four bytes.
SHARED_FN uint32_t byteMask(uint32_t bits) { return ((bits & 15) * 0x00204081u & 0x01010101u) * 255; }

SHARED_FN uint32_t entry(const uint32_t *table, uint32_t pick) { return table[pick % TABLE_WORDS * TABLE_COPIES]; }

SHARED_FN Vector vectorAt(const Recipe *r, Lookup t, uint64_t index, uint32_t wait, uint32_t signature) {
  uint32_t h = (uint32_t)index + (uint32_t)(index >> 32) * 0x9e3779b1u + r->seed[0];
  h = scramble(scramble(h ^ h >> 16, 0x85ebca6bu) ^ r->seed[1], 0xc2b2ae35u);
  uint32_t w[4];
  if (r->moved) {
    for (int i = 0; i < 4; i++) w[i] = scramble(h + i, 0x2c1b3c6du + 0x6a09e668u * i) ^ signature;
  } else {
    // Each byte of h picks a word. The halves of a 64-bit element must come from one entry.
    if (r->size == 8) h = (h & 0x007e007eu) * 0x101 + 0x01000100u;
    for (int i = 0; i < 4; i++) w[i] = entry(t.onTurn, h >> 8 * i);
    if (r->period) {
      uint32_t onTurn = wait < VECTOR ? r->comb << wait : 0;
      for (int i = 0; i < 4; i++) {
        uint32_t mask = byteMask(onTurn >> 4 * i);
        w[i] = (w[i] & mask) | (entry(t.offTurn, h >> 8 * i) & ~mask);
      }
    }
  }
  Vector v = {join(w[0] ^ r->invert, w[1] ^ r->invert), join(w[2] ^ r->invert, w[3] ^ r->invert)};
  return v;
}

// splice gives the 16 bytes that start skew bytes into a and run on into b.
SHARED_FN Vector splice(Vector a, Vector b, uint32_t skew) {
  uint64_t x = skew < 8 ? a.lo : a.hi, y = skew < 8 ? a.hi : b.lo, z = skew < 8 ? b.lo : b.hi;
  uint32_t bits = skew % 8 * 8;
  Vector v = {x >> bits | y << 1 << (63 - bits), y >> bits | z << 1 << (63 - bits)};
  return v;
}

// next gives the 16 bytes at the cursor, and moves it on by its stride.
SHARED_FN Vector next(const Recipe *r, Lookup t, Cursor *c) {
  Vector v = vectorAt(r, t, c->index, c->wait, c->signature);
  if (c->skew) v = splice(v, vectorAt(r, t, c->index + 1, waitAfter(r, c->wait, c->vectorWait), c->signature), c->skew);
  c->index += c->stride;
  c->wait = waitAfter(r, c->wait, c->strideWait);
  return v;
}

// matches tests all elements at once: each difference, plus ulps, must lie in 0 to 2*ulps.
// A borrow crosses elements only out of one that is itself wrong.
SHARED_FN int matches(const Recipe *r, Vector got, Vector want) {
  uint64_t slack = r->ulps * r->ones, headroom = 7 * r->ones - 2 * slack;
  uint64_t lo = got.lo - want.lo + slack, hi = got.hi - want.hi + slack;
  return ((lo | hi | (lo + headroom) | (hi + headroom)) & ~(7 * r->ones)) == 0;
}

SHARED_FN uint64_t bytesFrom(Vector v, uint32_t byte) { return (byte < 8 ? v.lo : v.hi) >> byte % 8 * 8; }

// A Tally counts wrong elements. It holds the complement of the lowest one's offset, so that it starts as zeros.
typedef struct {
  unsigned long long count, notFirst;
} Tally;

// tallyWrong adds the wrong elements among the first n bytes of got, which lies at offset in the run.
SHARED_FN void tallyWrong(const Recipe *r, Tally *tally, Vector got, Vector want, uint64_t offset, uint32_t n) {
  uint64_t element = ~(uint64_t)0 >> (64 - 8 * r->size);
  for (uint32_t b = 0; b < n; b += r->size) {
    if (((bytesFrom(got, b) - bytesFrom(want, b) + r->ulps) & element) <= 2 * r->ulps) continue;
    tally->count++;
    if (~(offset + b) > tally->notFirst) tally->notFirst = ~(offset + b);
  }
}

SHARED_FN uint64_t pieceLength(const Recipe *r, uint64_t start) {
  return r->length - start < r->piece ? r->length - start : r->piece;
}
