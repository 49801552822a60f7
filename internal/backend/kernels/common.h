// What every kernel on NCCL's device API shares.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <nccl.h>
#include <nccl_device.h>

extern "C" __device__ const int nccl_headers[2] = {NCCL_VERSION_CODE, sizeof(ncclDevComm)};

// Operands matches its namesake in Go. count is in elements for a reduction, and otherwise in bytes for each rank.
struct Operands {
  ncclWindow_t send;
  size_t sendOffset;
  ncclWindow_t recv;
  size_t recvOffset;
  size_t count;
};

template <typename T> __device__ T* input(const Operands& o, int lsaRank) { return (T*)ncclGetLsaPointer(o.send, o.sendOffset, lsaRank); }
template <typename T> __device__ T* output(const Operands& o, int lsaRank) { return (T*)ncclGetLsaPointer(o.recv, o.recvOffset, lsaRank); }

// Meeting joins this block to the same block of every rank in the LSA team.
struct Meeting : ncclLsaBarrierSession<ncclCoopCta> {
  // What earlier kernels wrote is visible already, so entering needs no fence.
  __device__ Meeting(const ncclDevComm& comm, bool multimem = false)
      : ncclLsaBarrierSession<ncclCoopCta>(ncclCoopCta(), comm, ncclTeamTagLsa(), blockIdx.x, multimem) {
    sync(ncclCoopCta(), cuda::memory_order_relaxed);
  }
  // leave returns once what that block of each rank wrote has arrived.
  __device__ void leave() { sync(ncclCoopCta(), cuda::memory_order_release); }
};

// Share is the part of count things that falls to one of several takers, cut at multiples of grain.
struct Share {
  size_t from, to;
  __device__ Share(size_t count, size_t taker, size_t takers, size_t grain) {
    size_t each = ((count + takers - 1) / takers + grain - 1) / grain * grain;
    from = min(count, taker * each);
    to = min(count, from + each);
  }
};

// blockShare divides count among all blocks of all ranks in the LSA team.
__device__ inline Share blockShare(const ncclDevComm& comm, size_t count, size_t grain) {
  return Share(count, (size_t)comm.lsaRank * gridDim.x + blockIdx.x, (size_t)comm.lsaSize * gridDim.x, grain);
}

// Cut divides count elements at a byte offset into a head, whole 16-byte vectors and a tail.
template <typename T> struct Cut {
  static constexpr size_t lanes = 16 / sizeof(T);
  size_t head, vectors, ends;
  __device__ Cut(size_t offset, size_t count)
      : head(min(count, -offset % 16 / sizeof(T))), vectors((count - head) / lanes), ends(count - vectors * lanes) {}
  // end gives the index of one of the elements that are in no vector.
  __device__ size_t end(size_t i) const { return i < head ? i : i + vectors * lanes; }
};

// copyBytes is a copy by one block, between addresses that are alike modulo 16.
template <int depth> __device__ void copyBytes(char* to, const char* from, size_t bytes) {
  Cut<char> cut((size_t)from, bytes);
  if (threadIdx.x < cut.ends) to[cut.end(threadIdx.x)] = from[cut.end(threadIdx.x)];
  for (size_t i = threadIdx.x; i < cut.vectors; i += depth * blockDim.x) {
    uint4 held[depth];
#pragma unroll
    for (int d = 0; d < depth; d++)
      if (i + d * blockDim.x < cut.vectors) held[d] = ((const uint4*)(from + cut.head))[i + d * blockDim.x];
#pragma unroll
    for (int d = 0; d < depth; d++)
      if (i + d * blockDim.x < cut.vectors) ((uint4*)(to + cut.head))[i + d * blockDim.x] = held[d];
  }
}

// sendToTeam copies this block's share of each chunk to its rank in the LSA team, starting with the next rank so that
// not all write to one.
template <int depth> __device__ void sendToTeam(const ncclDevComm& comm, const Operands& o) {
  Share share(o.count, blockIdx.x, gridDim.x, 512);
  size_t teamStart = comm.rank - comm.lsaRank;
  for (int step = 1; step <= comm.lsaSize; step++) {
    int peer = (comm.lsaRank + step) % comm.lsaSize;
    copyBytes<depth>(output<char>(o, peer) + comm.rank * o.count + share.from,
                     input<char>(o, comm.lsaRank) + (teamStart + peer) * o.count + share.from, share.to - share.from);
  }
}

#ifndef MOST_THREADS
#define MOST_THREADS 512
#endif

#define KERNEL(name, call) \
  extern "C" __global__ void __launch_bounds__(MOST_THREADS) name(const __grid_constant__ ncclDevComm comm, const Operands o) { call(comm, o); }

// Signed sums have the bits of unsigned ones.
#define FOR_WIDE_TYPES(name, call)        \
  KERNEL(name##_uint32, call<uint32_t>)   \
  KERNEL(name##_uint64, call<uint64_t>)   \
  KERNEL(name##_float, call<float>)       \
  KERNEL(name##_double, call<double>)

#define FOR_ALL_TYPES(name, call)       \
  FOR_WIDE_TYPES(name, call)            \
  KERNEL(name##_uint8, call<uint8_t>)   \
  KERNEL(name##_half, call<half>)       \
  KERNEL(name##_bfloat16, call<__nv_bfloat16>)
