// Fills and checks at the speed of memory. Each block takes one tile of one piece, in aligned 16-byte vectors.
#include "../sequence.h"

enum { THREADS = 512, WARP = 32, UNROLL = 4 };

#if __CUDA_ARCH__ >= 700
#define IN_PLACE const __grid_constant__
#else
#define IN_PLACE const
#endif

struct Tiling {
  uint32_t vectors;  // in a tile
  uint32_t perPiece; // tiles
};

// Tile is a block's work. Offsets are in bytes from the start of the piece.
struct Tile {
  uint32_t piece;
  uint64_t start;   // of the piece, in the run
  uint64_t offset;  // of the tile
  uint32_t vectors; // in the tile
  uint64_t edge;    // offset of the bytes before the piece's first vector (thread 0), or after its last (thread 1)
  uint32_t edgeBytes;
};

SHARED_FN Tile tileOf(const Recipe &r, Tiling tiling, const char *run) {
  Tile t;
  t.piece = blockIdx.x / tiling.perPiece;
  t.start = t.piece * r.piece;
  uint32_t nth = blockIdx.x % tiling.perPiece;
  uint64_t length = pieceLength(&r, t.start);
  uint64_t head = min(length, -(uint64_t)(run + t.start) % VECTOR);
  uint64_t vectors = (length - head) / VECTOR, before = min(vectors, (uint64_t)nth * tiling.vectors);
  t.offset = head + before * VECTOR;
  t.vectors = min(vectors - before, (uint64_t)tiling.vectors);
  t.edge = threadIdx.x == 0 ? 0 : head + vectors * VECTOR;
  t.edgeBytes = nth != 0 || threadIdx.x > 1 ? 0 : threadIdx.x == 0 ? head : length - t.edge;
  return t;
}

SHARED_FN Lookup shareTables(const Recipe &r) {
  __shared__ uint32_t onTurn[TABLE_WORDS][TABLE_COPIES], offTurn[TABLE_WORDS][TABLE_COPIES];
  uint32_t lane = threadIdx.x % WARP;
  if (!r.moved) {
    for (uint32_t i = threadIdx.x / WARP; i < TABLE_WORDS; i += THREADS / WARP) {
      onTurn[i][lane] = r.tables.onTurn[i];
      if (r.period) offTurn[i][lane] = r.tables.offTurn[i];
    }
    __syncthreads();
  }
  return {&onTurn[0][lane], &offTurn[0][lane]};
}

// specialised compiles loop once for each common kind of recipe. The constants take that kind's branches out of it.
template <class Loop> SHARED_FN void specialised(const Recipe &r, Cursor &c, Loop loop) {
  if (c.skew) return loop(r);
  c.skew = 0;
  Recipe known = r;
  if (r.moved) {
    known.moved = 1, known.period = 0;
    return loop(known);
  }
  known.moved = 0;
  if (r.period) {
    known.period = max(r.period, 1u);
    return loop(known);
  }
  known.period = 0;
  loop(known);
}

SHARED_FN Vector edgeOf(const Recipe &r, Lookup tables, const Tile &t) {
  Cursor c = seek(&r, t.piece, t.edge, 0);
  return next(&r, tables, &c);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) fill(IN_PLACE Recipe r, Tiling tiling, char *run) {
  Lookup tables = shareTables(r);
  Tile t = tileOf(r, tiling, run);
  Cursor c = seek(&r, t.piece, t.offset + threadIdx.x * VECTOR, THREADS);
  ulonglong2 *to = (ulonglong2 *)(run + t.start + t.offset);
  specialised(r, c, [&](const Recipe &r) {
#pragma unroll 2
    for (uint32_t i = threadIdx.x; i < t.vectors; i += THREADS) {
      Vector v = next(&r, tables, &c);
      to[i] = {v.lo, v.hi};
    }
  });
  if (t.edgeBytes) {
    Vector v = edgeOf(r, tables, t);
    for (uint32_t b = 0; b < t.edgeBytes; b++) run[t.start + t.edge + b] = bytesFrom(v, b);
  }
}

// check touches total and alarm only if it finds something wrong. alarm is host memory, so a pass costs no copy.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    check(IN_PLACE Recipe r, Tiling tiling, const char *__restrict__ run, Tally *total, uint32_t *alarm) {
  Lookup tables = shareTables(r);
  Tile t = tileOf(r, tiling, run);
  Cursor c = seek(&r, t.piece, t.offset + threadIdx.x * VECTOR, THREADS);
  const ulonglong2 *from = (const ulonglong2 *)(run + t.start + t.offset);

  // The fast loop only skips what is right. It stops at the first batch that is not, for the slow one to count.
  uint32_t i = threadIdx.x;
  specialised(r, c, [&](const Recipe &r) {
    for (; i + (UNROLL - 1) * THREADS < t.vectors; i += UNROLL * THREADS) {
      ulonglong2 got[UNROLL];
#pragma unroll
      for (int k = 0; k < UNROLL; k++) got[k] = from[i + k * THREADS];
      Cursor ahead = c;
      bool right = true;
#pragma unroll
      for (int k = 0; k < UNROLL; k++) right &= matches(&r, {got[k].x, got[k].y}, next(&r, tables, &ahead));
      if (!right) break;
      c = ahead;
    }
  });
  Tally tally = {0, 0};
#pragma unroll 1
  for (; i < t.vectors; i += THREADS) {
    ulonglong2 loaded = from[i];
    Vector got = {loaded.x, loaded.y}, want = next(&r, tables, &c);
    if (!matches(&r, got, want)) tallyWrong(&r, &tally, got, want, t.start + t.offset + (uint64_t)i * VECTOR, VECTOR);
  }
  if (t.edgeBytes) {
    Vector got = {0, 0};
    for (uint32_t b = 0; b < t.edgeBytes; b++) {
      uint64_t bits = (uint64_t)(uint8_t)run[t.start + t.edge + b] << b % 8 * 8;
      got = {got.lo | (b < 8 ? bits : 0), got.hi | (b < 8 ? 0 : bits)};
    }
    tallyWrong(&r, &tally, got, edgeOf(r, tables, t), t.start + t.edge, t.edgeBytes);
  }
  if (tally.count) {
    atomicMax(&total->notFirst, tally.notFirst);
    if (atomicAdd(&total->count, tally.count) == 0) *alarm = 1;
  }
}
