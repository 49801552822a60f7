// One step: every element x of a row becomes MULTIPLIER * x + 2 * total + 1, where total is that row's sum over all
// ranks after the step before. Integers wrap, so the result is exact in any order.
#include <cooperative_groups.h>
#include <stdint.h>

#define MULTIPLIER 1664525u

// Problem matches its namesake in Go. A row is cut into segments, and each is taken by a crew of threads within a warp.
struct Problem {
  uint32_t *x, *sums, *totals;
  uint64_t rows, columns;
  uint32_t segments, crew;
};

// Exchange matches its namesake in Go. An inbox has a word for each parity of step, sender and row.
struct Exchange {
  volatile uint64_t* const* inboxes;
  const volatile uint32_t* giveUp;  // set by the host
  volatile uint32_t* gaveUp;
  uint32_t rank, ranks, firstStep, steps;
};

__device__ uint64_t threadNumber() { return (uint64_t)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ uint64_t threadCount() { return (uint64_t)gridDim.x * blockDim.x; }

// update calls done(row, sum) on the first thread of each segment's crew.
template <typename Done> __device__ void update(const Problem& p, Done done) {
  uint32_t member = threadIdx.x & (p.crew - 1), shift = __ffs(p.crew) - 1;
  uint32_t crewMask = (0xffffffffu >> (32 - p.crew)) << (threadIdx.x % 32 - member);
  for (uint64_t piece = threadNumber() >> shift; piece < p.rows * p.segments; piece += threadCount() >> shift) {
    uint64_t row = p.segments == 1 ? piece : piece / p.segments, segment = piece - row * p.segments;
    uint32_t add = 2 * __ldcg(p.totals + row) + 1, sum = 0, *x = p.x + row * p.columns;
#pragma unroll 4
    for (uint64_t c = segment * p.crew + member; c < p.columns; c += (uint64_t)p.segments * p.crew) sum += x[c] = MULTIPLIER * x[c] + add;
    for (uint32_t distance = p.crew / 2; distance > 0; distance /= 2) sum += __shfl_xor_sync(crewMask, sum, distance);
    if (member == 0) done(row, sum);
  }
}

// With several segments in a row, sums must start at zero.
extern "C" __global__ void step(Problem p) {
  update(p, [&](uint64_t row, uint32_t sum) {
    if (p.segments == 1) p.sums[row] = sum; else atomicAdd(p.sums + row, sum);
  });
}

// A value travels in one word with its step, so it needs no flag and no fence. Two parities are enough, since no rank
// can finish a step before all have started it.
__device__ void publish(const Problem& p, const Exchange& e, uint32_t step, uint64_t row, uint32_t sum) {
  for (uint32_t peer = 0; peer < e.ranks; peer++)
    if (peer != e.rank) e.inboxes[peer][((step & 1) * e.ranks + e.rank) * p.rows + row] = (uint64_t)step << 32 | sum;
  p.totals[row] = sum;
}

// collect adds the other ranks' sums to a row's total. It is false if the host said to give up first.
__device__ bool collect(const Problem& p, const Exchange& e, const volatile uint64_t* inbox, uint32_t step, uint64_t row) {
  uint32_t total = p.totals[row];
  for (uint32_t peer = 0; peer < e.ranks; peer++) {
    if (peer == e.rank) continue;
    uint64_t word;
    for (uint32_t spins = 1; (word = inbox[((step & 1) * e.ranks + peer) * p.rows + row]) >> 32 != step; spins++)
      if (spins % 4096 == 0 && (*e.gaveUp || *e.giveUp)) return *e.gaveUp = 1, false;
    total += (uint32_t)word;
  }
  p.totals[row] = total;
  return true;
}

extern "C" __global__ void persistent(Problem p, Exchange e) {
  auto grid = cooperative_groups::this_grid();
  const volatile uint64_t* inbox = e.inboxes[e.rank];
  uint32_t shift = __ffs(p.crew) - 1;
  for (uint32_t step = e.firstStep; step != e.firstStep + e.steps; step++) {
    if (p.segments == 1) {  // a row stays with one crew, so only its warp need meet
      bool going = true;
      update(p, [&](uint64_t row, uint32_t sum) { publish(p, e, step, row, sum); });
      if ((threadIdx.x & (p.crew - 1)) == 0)
        for (uint64_t row = threadNumber() >> shift; row < p.rows && going; row += threadCount() >> shift) going = collect(p, e, inbox, step, row);
      __syncwarp();
      if (!__all_sync(0xffffffffu, going)) return;
      continue;
    }
    update(p, [&](uint64_t row, uint32_t sum) { atomicAdd(p.sums + row, sum); });
    grid.sync();
    for (uint64_t row = threadNumber(); row < p.rows; row += threadCount()) publish(p, e, step, row, atomicExch(p.sums + row, 0));
    for (uint64_t row = threadNumber(); row < p.rows && collect(p, e, inbox, step, row);) row += threadCount();
    grid.sync();
    if (*e.gaveUp) return;
  }
}
