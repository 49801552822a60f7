// Fills and checks a run at the speed of memory. sequence.h says what runs and pieces are.
// Each piece is divided into tiles of aligned 16-byte vectors, and each block takes one tile.
#include "../sequence.h"

enum { THREADS = 512, WARP = 32, UNROLL = 4 };

// GRID_CONSTANT lets a kernel take an argument's address without a copy in each thread, where the GPU supports that.
#if __CUDA_ARCH__ >= 700
#define GRID_CONSTANT const __grid_constant__
#else
#define GRID_CONSTANT const
#endif

// Tiling has the layout of tiling in tiling.go.
struct Tiling {
  uint32_t vectors;  // vectors in a full tile
  uint32_t perPiece; // tiles in a piece
};

// Tile is a block's work, as one of its threads sees it. Offsets are in bytes.
struct Tile {
  uint32_t piece;   // index of the piece
  uint64_t start;   // offset of the piece in the run
  uint64_t offset;  // offset of the tile in the piece
  uint32_t vectors; // vectors in this tile

  // The edges of a piece are the bytes before its first aligned vector, and those after its last. Threads 0 and 1 of
  // its first tile take one each.
  uint64_t edge;      // offset of this thread's edge in the piece
  uint32_t edgeBytes; // its length, which is 0 on all other threads
};

// tileOf finds this block's tile of the run.
SHARED_FN Tile tileOf(const Recipe &r, Tiling tiling, const char *run) {
  Tile tile;
  tile.piece = blockIdx.x / tiling.perPiece;
  tile.start = tile.piece * r.piece;
  uint32_t indexInPiece = blockIdx.x % tiling.perPiece;

  uint64_t length = pieceLength(&r, tile.start);
  uint64_t headBytes = min(length, -(uint64_t)(run + tile.start) % VECTOR);
  uint64_t pieceVectors = (length - headBytes) / VECTOR;
  uint64_t vectorsBefore = min(pieceVectors, (uint64_t)indexInPiece * tiling.vectors);
  tile.offset = headBytes + vectorsBefore * VECTOR;
  tile.vectors = min(pieceVectors - vectorsBefore, (uint64_t)tiling.vectors);

  tile.edge = threadIdx.x == 0 ? 0 : headBytes + pieceVectors * VECTOR;
  tile.edgeBytes = indexInPiece != 0 || threadIdx.x > 1 ? 0 : (threadIdx.x == 0 ? headBytes : length - tile.edge);
  return tile;
}

// loadTables copies the tables that the recipe uses to shared memory, once for each lane of a warp, and gives this
// lane's copy. All threads of the block must call it.
SHARED_FN Lookup loadTables(const Recipe &r) {
  __shared__ uint32_t onTurn[TABLE_WORDS][TABLE_COPIES], offTurn[TABLE_WORDS][TABLE_COPIES];
  uint32_t lane = threadIdx.x % WARP;
  if (!r.moved) {
    for (uint32_t i = threadIdx.x / WARP; i < TABLE_WORDS; i += THREADS / WARP) {
      onTurn[i][lane] = r.tables.onTurn[i];
      if (r.period) offTurn[i][lane] = r.tables.offTurn[i];
    }
    __syncthreads();
  }
  return {.onTurn = &onTurn[0][lane], .offTurn = &offTurn[0][lane]};
}

// specialised runs loop(r), and has the compiler make a copy of loop for each common kind of recipe. The assignments
// change no result: they tell the compiler what it can assume, so that it leaves those branches out of that copy.
template <class Loop> SHARED_FN void specialised(const Recipe &r, Cursor &cursor, Loop loop) {
  if (cursor.skew) return loop(r);
  cursor.skew = 0;

  Recipe known = r;
  if (r.moved) {
    known.moved = 1;
    known.period = 0;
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

// edgeOf gives the vector whose first bytes belong in this thread's edge.
SHARED_FN Vector edgeOf(const Recipe &r, Lookup tables, const Tile &tile) {
  Cursor cursor = seek(&r, tile.piece, tile.edge, 0);
  return next(&r, tables, &cursor);
}

// fill writes the recipe's values to run.
extern "C" __global__ void __launch_bounds__(THREADS, 2) fill(GRID_CONSTANT Recipe r, Tiling tiling, char *run) {
  Lookup tables = loadTables(r);
  Tile tile = tileOf(r, tiling, run);
  Cursor cursor = seek(&r, tile.piece, tile.offset + threadIdx.x * VECTOR, THREADS);
  ulonglong2 *to = (ulonglong2 *)(run + tile.start + tile.offset);

  specialised(r, cursor, [&](const Recipe &r) {
#pragma unroll 2
    for (uint32_t i = threadIdx.x; i < tile.vectors; i += THREADS) {
      Vector v = next(&r, tables, &cursor);
      to[i] = {v.lo, v.hi};
    }
  });

  if (tile.edgeBytes) {
    Vector v = edgeOf(r, tables, tile);
    for (uint32_t byte = 0; byte < tile.edgeBytes; byte++) run[tile.start + tile.edge + byte] = bytesFrom(v, byte);
  }
}

// check adds the wrong elements of run to total, and sets alarm if there are any. Otherwise it touches neither.
// alarm is in host memory, so the host learns of a pass without a copy.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    check(GRID_CONSTANT Recipe r, Tiling tiling, const char *__restrict__ run, Tally *total, uint32_t *alarm) {
  Lookup tables = loadTables(r);
  Tile tile = tileOf(r, tiling, run);
  Cursor cursor = seek(&r, tile.piece, tile.offset + threadIdx.x * VECTOR, THREADS);
  const ulonglong2 *from = (const ulonglong2 *)(run + tile.start + tile.offset);

  // The fast loop only skips batches of vectors that are right. It stops at the first batch that is not.
  uint32_t i = threadIdx.x;
  specialised(r, cursor, [&](const Recipe &r) {
    for (; i + (UNROLL - 1) * THREADS < tile.vectors; i += UNROLL * THREADS) {
      ulonglong2 got[UNROLL];
#pragma unroll
      for (int k = 0; k < UNROLL; k++) got[k] = from[i + k * THREADS];

      Cursor ahead = cursor;
      bool allMatch = true;
#pragma unroll
      for (int k = 0; k < UNROLL; k++) allMatch &= matches(&r, {got[k].x, got[k].y}, next(&r, tables, &ahead));
      if (!allMatch) break;
      cursor = ahead;
    }
  });

  // The slow loop takes the vectors that are left, and counts their wrong elements.
  Tally tally = {};
#pragma unroll 1
  for (; i < tile.vectors; i += THREADS) {
    ulonglong2 loaded = from[i];
    Vector got = {.lo = loaded.x, .hi = loaded.y};
    Vector want = next(&r, tables, &cursor);
    if (!matches(&r, got, want)) {
      tallyWrong(&r, &tally, got, want, tile.start + tile.offset + (uint64_t)i * VECTOR, VECTOR);
    }
  }

  // An edge is shorter than a vector, so it is read a byte at a time.
  if (tile.edgeBytes) {
    Vector got = {};
    for (uint32_t byte = 0; byte < tile.edgeBytes; byte++) {
      uint64_t bits = (uint64_t)(uint8_t)run[tile.start + tile.edge + byte] << byte % 8 * 8;
      got = {.lo = got.lo | (byte < 8 ? bits : 0), .hi = got.hi | (byte < 8 ? 0 : bits)};
    }
    tallyWrong(&r, &tally, got, edgeOf(r, tables, tile), tile.start + tile.edge, tile.edgeBytes);
  }

  if (tally.count) {
    atomicMax(&total->notFirst, tally.notFirst);
    unsigned long long countBefore = atomicAdd(&total->count, tally.count);
    if (countBefore == 0) *alarm = 1;
  }
}
