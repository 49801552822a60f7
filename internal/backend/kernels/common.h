// What every kernel on NCCL's device API shares.
//
// A window is memory that every rank has registered with NCCL. The LSA (load/store accessible) team is the ranks whose
// windows this GPU can address directly. comm.lsaRank counts within that team, and comm.rank within the communicator.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <nccl.h>
#include <nccl_device.h>

// NewDeviceComm reads this, and refuses a library that the headers do not fit.
extern "C" __device__ const int nccl_headers[2] = {NCCL_VERSION_CODE, sizeof(ncclDevComm)};

// Operands says where a kernel reads and writes. Its layout is that of Operands in launch.go.
struct Operands {
  ncclWindow_t send;
  size_t sendOffset; // in bytes
  ncclWindow_t recv;
  size_t recvOffset; // in bytes
  size_t count;      // in elements for a reduction, and otherwise in bytes for each rank
};

// input gives the address of the send buffer of a rank in the LSA team.
template <typename T> __device__ T* input(const Operands& args, int lsaRank) {
  return (T*)ncclGetLsaPointer(args.send, args.sendOffset, lsaRank);
}

// output gives the address of the receive buffer of a rank in the LSA team.
template <typename T> __device__ T* output(const Operands& args, int lsaRank) {
  return (T*)ncclGetLsaPointer(args.recv, args.recvOffset, lsaRank);
}

// TeamBarrier synchronizes this block with the block of the same number on every rank in the LSA team.
struct TeamBarrier : ncclLsaBarrierSession<ncclCoopCta> {
  // The constructor waits until all those blocks have started. What earlier kernels wrote is visible already, so it
  // needs no fence.
  __device__ TeamBarrier(const ncclDevComm& comm, bool multimem = false)
      : ncclLsaBarrierSession<ncclCoopCta>(ncclCoopCta(), comm, ncclTeamTagLsa(), blockIdx.x, multimem) {
    sync(ncclCoopCta(), cuda::memory_order_relaxed);
  }

  // waitForWrites returns once what each of those blocks wrote has arrived.
  __device__ void waitForWrites() { sync(ncclCoopCta(), cuda::memory_order_release); }
};

// Share is the range [from, to) that one worker gets when count items are divided among several. It starts at a
// multiple of alignment, so the last workers may get less than the others, or nothing.
struct Share {
  size_t from, to;

  __device__ Share(size_t count, size_t worker, size_t workers, size_t alignment) {
    size_t each = ((count + workers - 1) / workers + alignment - 1) / alignment * alignment;
    from = min(count, worker * each);
    to = min(count, from + each);
  }
};

// blockShare gives this block's range when count items are divided among all blocks of all ranks in the LSA team.
__device__ inline Share blockShare(const ncclDevComm& comm, size_t count, size_t alignment) {
  return Share(count, (size_t)comm.lsaRank * gridDim.x + blockIdx.x, (size_t)comm.lsaSize * gridDim.x, alignment);
}

// VectorSplit divides count elements that start at a byte offset into a head, aligned 16-byte vectors, and a tail.
template <typename T> struct VectorSplit {
  static constexpr size_t perVector = 16 / sizeof(T);
  size_t head;      // elements before the first vector
  size_t vectors;   // whole vectors
  size_t leftovers; // elements in the head and the tail together

  __device__ VectorSplit(size_t offset, size_t count)
      : head(min(count, -offset % 16 / sizeof(T))),
        vectors((count - head) / perVector),
        leftovers(count - vectors * perVector) {}

  // leftover gives the index of the i-th element that is in no vector.
  __device__ size_t leftover(size_t i) const { return i < head ? i : i + vectors * perVector; }
};

// copyBytes copies with all threads of one block. The two addresses must be equal modulo 16. Each thread loads depth
// vectors before it stores any, so that the loads overlap.
template <int depth> __device__ void copyBytes(char* to, const char* from, size_t bytes) {
  VectorSplit<char> split((size_t)from, bytes);
  if (threadIdx.x < split.leftovers) to[split.leftover(threadIdx.x)] = from[split.leftover(threadIdx.x)];

  for (size_t i = threadIdx.x; i < split.vectors; i += depth * blockDim.x) {
    uint4 loaded[depth];
#pragma unroll
    for (int d = 0; d < depth; d++) {
      if (i + d * blockDim.x < split.vectors) loaded[d] = ((const uint4*)(from + split.head))[i + d * blockDim.x];
    }
#pragma unroll
    for (int d = 0; d < depth; d++) {
      if (i + d * blockDim.x < split.vectors) ((uint4*)(to + split.head))[i + d * blockDim.x] = loaded[d];
    }
  }
}

// sendToTeam does the part of an all-to-all that stays within the LSA team. The input has a chunk for each rank, and
// this block copies its share of each. Every rank starts with the one after it, so that not all write to one at once.
template <int depth> __device__ void sendToTeam(const ncclDevComm& comm, const Operands& args) {
  Share share(args.count, blockIdx.x, gridDim.x, 512);
  size_t teamStart = comm.rank - comm.lsaRank;
  for (int step = 1; step <= comm.lsaSize; step++) {
    int peer = (comm.lsaRank + step) % comm.lsaSize;
    char* to = output<char>(args, peer) + comm.rank * args.count + share.from;
    const char* from = input<char>(args, comm.lsaRank) + (teamStart + peer) * args.count + share.from;
    copyBytes<depth>(to, from, share.to - share.from);
  }
}

// MAX_THREADS is the largest block that a file's kernels can be launched with.
#ifndef MAX_THREADS
#define MAX_THREADS 512
#endif

// KERNEL defines the entry point that Go finds by name, and that calls a device function.
#define KERNEL(name, function)                                              \
  extern "C" __global__ void __launch_bounds__(MAX_THREADS)                 \
      name(const __grid_constant__ ncclDevComm comm, const Operands args) { \
    function(comm, args);                                                   \
  }

// FOR_WIDE_TYPES defines a kernel for each type of 32 or 64 bits. A signed sum has the bits of an unsigned one, so
// signed types need none of their own.
#define FOR_WIDE_TYPES(name, function)      \
  KERNEL(name##_uint32, function<uint32_t>) \
  KERNEL(name##_uint64, function<uint64_t>) \
  KERNEL(name##_float, function<float>)     \
  KERNEL(name##_double, function<double>)

// FOR_ALL_TYPES adds the types of 8 and 16 bits, except for fp8.
#define FOR_ALL_TYPES(name, function)     \
  FOR_WIDE_TYPES(name, function)          \
  KERNEL(name##_uint8, function<uint8_t>) \
  KERNEL(name##_half, function<half>)     \
  KERNEL(name##_bfloat16, function<__nv_bfloat16>)
