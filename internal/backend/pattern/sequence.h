// The one definition of the values that ranks send and expect, compiled for the host by cgo and for the GPU by nvcc.
// It works on 16-byte vectors and knows nothing of types or operators: those are in the tables that recipe.go fills.
//
// A sequence is an endless stream of bytes, and a run is the part of it that one buffer holds. A run is one piece, or
// else one piece from each of several consecutive ranks. In a reduction a rank is "on turn" for the elements whose
// result it helps to decide, and "off turn" for the rest. The comment of package pattern says why.
#pragma once
#include <stdint.h>

#ifdef __CUDACC__
#define SHARED_FN static __device__ __forceinline__
#define TABLE_COPIES 32 // The copies are interleaved, so that each lane of a warp has its own bank of shared memory.
#else
#define SHARED_FN static inline __attribute__((always_inline))
#define TABLE_COPIES 1
#endif

enum {
  VECTOR = 16,       // bytes in a vector
  TABLE_WORDS = 128, // 32-bit words in a table
};

// Tables hold the values of a reduction. A hash of an element's index picks the entry, which comes from onTurn if the
// rank is on turn for that element, and from offTurn if not.
typedef struct {
  uint32_t onTurn[TABLE_WORDS], offTurn[TABLE_WORDS];
} Tables;

// A Lookup points at one copy of each table.
typedef struct {
  const uint32_t *onTurn, *offTurn;
} Lookup;

// A Recipe is all that is needed to compute a run. Offsets and lengths are in bytes.
typedef struct {
  Tables tables;
  uint64_t first;  // offset in the sequence at which each piece starts
  uint64_t length; // length of the whole run
  uint64_t piece;  // length of each piece but the last
  uint64_t ones;   // a 64-bit word in which every element is the integer 1
  uint32_t seed[2];
  uint32_t size;   // size of an element
  uint32_t moved;  // 1 for data that is only copied, which is raw hash bits instead of table entries
  uint32_t rank;   // rank that sends the first piece
  uint32_t period; // distance from one on-turn element to the next, or 0 if all are on turn
  uint32_t turn;   // offset in the sequence of the first on-turn element
  uint32_t comb;   // a bit for each on-turn byte of a vector whose first element is on turn
  uint32_t invert; // all ones to complement every value, or else zero
  uint32_t ulps;   // how far an element may be off, in units in the last place; 3 at most
} Recipe;

typedef struct {
  uint64_t lo, hi;
} Vector;

// A Cursor is a position in a piece. It holds what is needed to advance without dividing.
typedef struct {
  uint64_t index;           // index in the sequence of the vector that holds the next byte
  uint32_t skew;            // offset of that byte in the vector
  uint32_t toTurn;          // bytes from the vector's start to the next on-turn element
  uint32_t stride;          // vectors to advance by
  uint32_t strideModPeriod; // bytes in a stride, modulo the period
  uint32_t vectorModPeriod; // bytes in a vector, modulo the period
  uint32_t signature;       // bits that tell the sending rank's data from that of the others
} Cursor;

// scramble is one round of a hash. With an odd multiplier, no two values of x give the same result.
SHARED_FN uint32_t scramble(uint32_t x, uint32_t multiplier) {
  x *= multiplier;
  return x ^ x >> 15;
}

SHARED_FN uint64_t join(uint32_t lo, uint32_t hi) { return (uint64_t)hi << 32 | lo; }

// seek gives a cursor at a byte offset in a piece, which advances by stride vectors at a time.
SHARED_FN Cursor seek(const Recipe *r, uint32_t piece, uint64_t offset, uint32_t stride) {
  uint64_t at = r->first + offset;
  uint32_t rank = r->rank + piece;
  Cursor c = {.index = at / VECTOR, .skew = (uint32_t)(at % VECTOR), .stride = stride};

  // The signatures of ranks within a block of 256 differ in every byte, not just in most.
  c.signature = (rank & 255) * 0x01010101u ^ scramble(scramble(rank >> 8, 0x9e3779b1u), 0x85ebca6bu);

  if (r->period) {
    c.toTurn = (r->turn + r->period - (uint32_t)((at - c.skew) % r->period)) % r->period;
    c.strideModPeriod = stride * VECTOR % r->period;
    c.vectorModPeriod = VECTOR % r->period;
  }
  return c;
}

// toTurnAfter gives the distance to the next on-turn element after advancing by some bytes, fewer than a period.
SHARED_FN uint32_t toTurnAfter(const Recipe *r, uint32_t toTurn, uint32_t bytes) {
  return toTurn - bytes + (toTurn < bytes ? r->period : 0);
}

// byteMask widens each of the low four bits to a byte of all ones or all zeros.
SHARED_FN uint32_t byteMask(uint32_t bits) { return ((bits & 15) * 0x00204081u & 0x01010101u) * 255; }

// entry gives the word of a table that the low bits of hash pick.
SHARED_FN uint32_t entry(const uint32_t *table, uint32_t hash) { return table[hash % TABLE_WORDS * TABLE_COPIES]; }

// vectorAt computes the vector with this index in the sequence. toTurn and signature are as in a Cursor.
SHARED_FN Vector vectorAt(const Recipe *r, Lookup tables, uint64_t index, uint32_t toTurn, uint32_t signature) {
  uint32_t hash = (uint32_t)index + (uint32_t)(index >> 32) * 0x9e3779b1u + r->seed[0];
  hash = scramble(scramble(hash ^ hash >> 16, 0x85ebca6bu) ^ r->seed[1], 0xc2b2ae35u);

  uint32_t words[4];
  if (r->moved) {
    for (int i = 0; i < 4; i++) words[i] = scramble(hash + i, 0x2c1b3c6du + 0x6a09e668u * i) ^ signature;
  } else {
    // Each byte of the hash picks a word. The halves of a 64-bit element must come from one entry, so there each pair
    // of bytes is made to pick an even word and the word after it.
    if (r->size == 8) hash = (hash & 0x007e007eu) * 0x101 + 0x01000100u;
    for (int i = 0; i < 4; i++) words[i] = entry(tables.onTurn, hash >> 8 * i);

    // The bytes that are off turn come from the other table instead.
    if (r->period) {
      uint32_t onTurnBytes = toTurn < VECTOR ? r->comb << toTurn : 0;
      for (int i = 0; i < 4; i++) {
        uint32_t mask = byteMask(onTurnBytes >> 4 * i);
        words[i] = (words[i] & mask) | (entry(tables.offTurn, hash >> 8 * i) & ~mask);
      }
    }
  }

  Vector v = {
      .lo = join(words[0] ^ r->invert, words[1] ^ r->invert),
      .hi = join(words[2] ^ r->invert, words[3] ^ r->invert),
  };
  return v;
}

// splice gives the 16 bytes that start skew bytes into a and run on into b.
SHARED_FN Vector splice(Vector a, Vector b, uint32_t skew) {
  // Those bytes lie within three consecutive 64-bit words.
  uint64_t first = skew < 8 ? a.lo : a.hi;
  uint64_t second = skew < 8 ? a.hi : b.lo;
  uint64_t third = skew < 8 ? b.lo : b.hi;

  // The shift to the left is done in two steps, because a single shift by 64 bits is undefined.
  uint32_t bits = skew % 8 * 8;
  Vector v = {
      .lo = first >> bits | second << 1 << (63 - bits),
      .hi = second >> bits | third << 1 << (63 - bits),
  };
  return v;
}

// next gives the 16 bytes at the cursor, and advances it by its stride.
SHARED_FN Vector next(const Recipe *r, Lookup tables, Cursor *c) {
  Vector v = vectorAt(r, tables, c->index, c->toTurn, c->signature);
  if (c->skew) {
    Vector after = vectorAt(r, tables, c->index + 1, toTurnAfter(r, c->toTurn, c->vectorModPeriod), c->signature);
    v = splice(v, after, c->skew);
  }

  c->index += c->stride;
  c->toTurn = toTurnAfter(r, c->toTurn, c->strideModPeriod);
  return v;
}

// matches reports whether every element of got is within ulps of that of want. It tests a 64-bit word of elements at
// once: each difference, plus ulps, must lie in 0 to 2*ulps. That is so if it fits in three bits, and still does with
// 7 - 2*ulps added. A borrow crosses into the next element only out of one that is itself wrong.
SHARED_FN int matches(const Recipe *r, Vector got, Vector want) {
  uint64_t slack = r->ulps * r->ones;
  uint64_t headroom = 7 * r->ones - 2 * slack;
  uint64_t lo = got.lo - want.lo + slack;
  uint64_t hi = got.hi - want.hi + slack;
  return ((lo | hi | (lo + headroom) | (hi + headroom)) & ~(7 * r->ones)) == 0;
}

// bytesFrom gives the bytes of v from this one to the end of its 64-bit half, starting in the lowest bits.
SHARED_FN uint64_t bytesFrom(Vector v, uint32_t byte) { return (byte < 8 ? v.lo : v.hi) >> byte % 8 * 8; }

// A Tally counts wrong elements. notFirst is the bitwise complement of the first one's offset, so that an empty tally
// is all zeros, and the first of several offsets has the largest value.
typedef struct {
  unsigned long long count, notFirst;
} Tally;

// tallyWrong adds the wrong elements among the first n bytes of got, which lies at offset in the run.
SHARED_FN void tallyWrong(const Recipe *r, Tally *tally, Vector got, Vector want, uint64_t offset, uint32_t n) {
  uint64_t elementMask = ~(uint64_t)0 >> (64 - 8 * r->size);
  for (uint32_t byte = 0; byte < n; byte += r->size) {
    uint64_t difference = bytesFrom(got, byte) - bytesFrom(want, byte);
    if (((difference + r->ulps) & elementMask) <= 2 * r->ulps) continue;

    tally->count++;
    if (~(offset + byte) > tally->notFirst) tally->notFirst = ~(offset + byte);
  }
}

// pieceLength gives the length of the piece that starts at this offset in the run.
SHARED_FN uint64_t pieceLength(const Recipe *r, uint64_t start) {
  return r->length - start < r->piece ? r->length - start : r->piece;
}
