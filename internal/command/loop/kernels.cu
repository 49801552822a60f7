// One step: every element x of a row becomes MULTIPLIER * x + 2 * total + 1, where total is that row's sum over all
// ranks after the step before. Integers wrap, so the result is exact in any order.
#include <cooperative_groups.h>
#include <stdint.h>

#define MULTIPLIER 1664525u

// Problem has the layout of problemArgs in solver.go.
struct Problem {
  uint32_t* x;      // the matrix, row by row
  uint32_t* sums;   // each row's sum on this rank
  uint32_t* totals; // each row's sum over all ranks
  uint64_t rows, columns;
  // Each row is divided into segments. A segment is updated by a crew: a power of two of adjacent threads of one warp.
  uint32_t segments, crew;
};

// Exchange has the layout of exchangeArgs in solver.go.
struct Exchange {
  // Each rank has an inbox that its peers write to. It has a word for each parity of step, sender and row.
  volatile uint64_t* const* inboxes;
  const volatile uint32_t* giveUp; // The host sets this to stop a kernel that waits for a peer.
  volatile uint32_t* gaveUp;       // A thread that stops sets this, to tell the rest of the grid.
  uint32_t rank, ranks, firstStep, steps;
};

__device__ uint64_t threadNumber() { return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ uint64_t threadCount() { return (uint64_t)gridDim.x * blockDim.x; }

// update applies one step to the matrix. For each segment, the first thread of its crew calls done(row, sum).
template <typename Done> __device__ void update(const Problem& p, Done done) {
  uint32_t member = threadIdx.x & (p.crew - 1);
  uint32_t log2Crew = __ffs(p.crew) - 1;
  uint32_t crewMask = (0xffffffffu >> (32 - p.crew)) << (threadIdx.x % 32 - member);

  // The crews stride over the segments of all rows.
  for (uint64_t i = threadNumber() >> log2Crew; i < p.rows * p.segments; i += threadCount() >> log2Crew) {
    uint64_t row = p.segments == 1 ? i : i / p.segments;
    uint64_t segment = i - row * p.segments;
    uint32_t addend = 2 * __ldcg(p.totals + row) + 1;
    uint32_t sum = 0;
    uint32_t* x = p.x + row * p.columns;

    // The segments of a row are interleaved, so that adjacent threads touch adjacent columns.
#pragma unroll 4
    for (uint64_t column = segment * p.crew + member; column < p.columns; column += (uint64_t)p.segments * p.crew) {
      uint32_t value = MULTIPLIER * x[column] + addend;
      x[column] = value;
      sum += value;
    }

    for (uint32_t distance = p.crew / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(crewMask, sum, distance);
    if (member == 0) done(row, sum);
  }
}

// step does one step, and leaves it to the host to all-reduce sums into totals. With several segments in a row, sums
// must start at zero.
extern "C" __global__ void step(Problem p) {
  update(p, [&](uint64_t row, uint32_t sum) {
    if (p.segments == 1) {
      p.sums[row] = sum;
    } else {
      atomicAdd(p.sums + row, sum);
    }
  });
}

// publish writes this rank's sum of a row to each peer's inbox, and starts the row's total with it.
// The sum travels in one word with its step's number, so it needs no flag and no fence. One word for odd steps and one
// for even steps are enough, since no rank can finish a step before all have started it.
__device__ void publish(const Problem& p, const Exchange& e, uint32_t step, uint64_t row, uint32_t sum) {
  for (uint32_t peer = 0; peer < e.ranks; peer++) {
    if (peer != e.rank) e.inboxes[peer][((step & 1) * e.ranks + e.rank) * p.rows + row] = (uint64_t)step << 32 | sum;
  }
  p.totals[row] = sum;
}

// collect waits for each peer's sum of a row, and adds it to the row's total. It returns false if the host said to
// give up first.
__device__ bool collect(const Problem& p, const Exchange& e, const volatile uint64_t* inbox, uint32_t step,
                        uint64_t row) {
  uint32_t total = p.totals[row];
  for (uint32_t peer = 0; peer < e.ranks; peer++) {
    if (peer == e.rank) continue;

    uint64_t word;
    for (uint32_t spins = 1;; spins++) {
      word = inbox[((step & 1) * e.ranks + peer) * p.rows + row];
      if (word >> 32 == step) break;

      // giveUp is in host memory, which is slow to read, so the flags are read only now and then.
      if (spins % 4096 == 0 && (*e.gaveUp || *e.giveUp)) {
        *e.gaveUp = 1;
        return false;
      }
    }
    total += (uint32_t)word;
  }
  p.totals[row] = total;
  return true;
}

// persistent does many steps, and exchanges the sums itself. It needs a cooperative launch.
extern "C" __global__ void persistent(Problem p, Exchange e) {
  auto grid = cooperative_groups::this_grid();
  const volatile uint64_t* inbox = e.inboxes[e.rank];
  uint32_t log2Crew = __ffs(p.crew) - 1;

  for (uint32_t step = e.firstStep; step != e.firstStep + e.steps; step++) {
    // With one segment, a row stays with one crew, so only that crew's warp needs to synchronize.
    if (p.segments == 1) {
      bool ok = true;
      update(p, [&](uint64_t row, uint32_t sum) { publish(p, e, step, row, sum); });
      if ((threadIdx.x & (p.crew - 1)) == 0) {
        for (uint64_t row = threadNumber() >> log2Crew; row < p.rows && ok; row += threadCount() >> log2Crew) {
          ok = collect(p, e, inbox, step, row);
        }
      }
      __syncwarp();
      if (!__all_sync(0xffffffffu, ok)) return;
      continue;
    }

    // Otherwise a row's sum is complete only once the whole grid has added to it.
    update(p, [&](uint64_t row, uint32_t sum) { atomicAdd(p.sums + row, sum); });
    grid.sync();

    for (uint64_t row = threadNumber(); row < p.rows; row += threadCount()) {
      uint32_t sum = atomicExch(p.sums + row, 0); // This also clears it for the next step.
      publish(p, e, step, row, sum);
    }
    for (uint64_t row = threadNumber(); row < p.rows; row += threadCount()) {
      if (!collect(p, e, inbox, step, row)) break;
    }
    grid.sync();
    if (*e.gaveUp) return;
  }
}
