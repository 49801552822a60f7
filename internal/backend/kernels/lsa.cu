// All-reduce and all-to-all by loads and stores on other ranks' windows, and all-reduce by multimem.
// Each comes in a plain form, and in a tuned form that keeps several loads in flight in each thread.
#define MAX_THREADS 1024
#include "common.h"

// reduceElement sums element i of every rank's input, and writes the sum to every rank's output.
template <typename T> __device__ void reduceElement(const ncclDevComm& comm, const Operands& args, size_t i) {
  T sum = input<T>(args, 0)[i];
  for (int peer = 1; peer < comm.lsaSize; peer++) sum = sum + input<T>(args, peer)[i];
  for (int peer = 0; peer < comm.lsaSize; peer++) output<T>(args, peer)[i] = sum;
}

template <typename T> __device__ void allReducePlain(const ncclDevComm& comm, const Operands& args) {
  TeamBarrier barrier(comm);
  Share share = blockShare(comm, args.count, 32);
  for (size_t i = share.from + threadIdx.x; i < share.to; i += blockDim.x) reduceElement<T>(comm, args, i);
  barrier.waitForWrites();
}
FOR_ALL_TYPES(all_reduce_plain, allReducePlain)

// addVectors adds two 16-byte vectors of T, element by element.
template <typename T> __device__ uint4 addVectors(uint4 a, uint4 b) {
  T x[VectorSplit<T>::perVector], y[VectorSplit<T>::perVector];
  memcpy(x, &a, 16);
  memcpy(y, &b, 16);
#pragma unroll
  for (int i = 0; i < VectorSplit<T>::perVector; i++) x[i] = x[i] + y[i];
  memcpy(&a, x, 16);
  return a;
}

template <> __device__ uint4 addVectors<uint8_t>(uint4 a, uint4 b) {
  return {__vadd4(a.x, b.x), __vadd4(a.y, b.y), __vadd4(a.z, b.z), __vadd4(a.w, b.w)};
}

// allReduceSmall handles a message of at most one vector for each thread. Every rank sums all of it and writes only its
// own output, which spares the system-wide fence that writes to a peer need.
template <typename T> __device__ void allReduceSmall(const ncclDevComm& comm, const Operands& args, size_t vectors) {
  TeamBarrier barrier(comm);
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  uint4 sum = {};
  if (i < vectors) {
    sum = __ldcv(input<uint4>(args, 0) + i);
#pragma unroll 4
    for (int peer = 1; peer < comm.lsaSize; peer++) sum = addVectors<T>(sum, __ldcv(input<uint4>(args, peer) + i));
  }

  // The output may be the input, so it must not be written while a peer still reads. This store depends on the loads
  // above, which makes them finish before the thread enters the barrier. Nothing reads what it stores.
  __shared__ volatile uint32_t sink[MAX_THREADS];
  sink[threadIdx.x] = sum.x ^ sum.y ^ sum.z ^ sum.w;
  barrier.sync(ncclCoopCta(), cuda::memory_order_relaxed);

  if (i < vectors) output<uint4>(args, comm.lsaRank)[i] = sum;
}

// reduceVectors is reduceElement for depth vectors, which start at vector i after the head and are blockDim.x apart.
// It keeps 2 * depth loads in flight in each thread: with so few blocks, latency is the limit.
template <typename T, int depth>
__device__ void reduceVectors(const ncclDevComm& comm, const Operands& args, size_t head, size_t i) {
  uint4 sum[depth], loaded[depth];
  int self = comm.lsaRank;
  int ranks = comm.lsaSize;

  const uint4* from = (const uint4*)(input<T>(args, self) + head) + i;
#pragma unroll
  for (int d = 0; d < depth; d++) sum[d] = __ldcs(from + d * blockDim.x);
  for (int step = 1; step < ranks; step++) {
    int peer = self + step - (self + step < ranks ? 0 : ranks); // (self + step) % ranks, without a division
    from = (const uint4*)(input<T>(args, peer) + head) + i;
#pragma unroll
    for (int d = 0; d < depth; d++) loaded[d] = __ldcs(from + d * blockDim.x);
#pragma unroll
    for (int d = 0; d < depth; d++) sum[d] = addVectors<T>(sum[d], loaded[d]);
  }

  for (int step = 0; step < ranks; step++) {
    int rank = self + step - (self + step < ranks ? 0 : ranks);
    uint4* to = (uint4*)(output<T>(args, rank) + head) + i;
#pragma unroll
    for (int d = 0; d < depth; d++) to[d * blockDim.x] = sum[d];
  }
}

template <typename T> __device__ void allReduceTuned(const ncclDevComm& comm, const Operands& args) {
  constexpr int depth = 4;
  VectorSplit<T> split(args.sendOffset, args.count);
  if (split.leftovers == 0 && split.vectors <= gridDim.x * blockDim.x) {
    return allReduceSmall<T>(comm, args, split.vectors);
  }

  TeamBarrier barrier(comm);

  // One block of one rank takes the few elements that are in no vector.
  if (comm.lsaRank == 0 && blockIdx.x == 0 && threadIdx.x < split.leftovers) {
    reduceElement<T>(comm, args, split.leftover(threadIdx.x));
  }

  // A thread takes depth vectors at a time while it has that many left, and then one at a time.
  Share share = blockShare(comm, split.vectors, 32);
  size_t i = share.from + threadIdx.x;
  for (; i + (depth - 1) * blockDim.x < share.to; i += depth * blockDim.x) {
    reduceVectors<T, depth>(comm, args, split.head, i);
  }
  for (; i < share.to; i += blockDim.x) {
    reduceVectors<T, 1>(comm, args, split.head, i);
  }
  barrier.waitForWrites();
}
FOR_ALL_TYPES(all_reduce_tuned, allReduceTuned)

template <int depth> __device__ void allToAll(const ncclDevComm& comm, const Operands& args) {
  TeamBarrier barrier(comm);
  sendToTeam<depth>(comm, args);
  barrier.waitForWrites();
}
KERNEL(alltoall_plain, allToAll<1>)
KERNEL(alltoall_tuned, allToAll<8>)

// A multimem address stands for the same place in every rank's window. On a load, the NVLink switch sums every rank's
// element, and on a store, it copies the value to every rank. These kernels have not been run on hardware.
#if __CUDA_ARCH__ >= 900

// MULTIMEM_ACCESS defines loadSum and storeToAll for T, from its PTX type and its register constraint.
#define MULTIMEM_ACCESS(T, ptxType, constraint)                                    \
  __device__ T loadSum(const T* at) {                                              \
    T sum;                                                                         \
    asm volatile("multimem.ld_reduce.relaxed.sys.global.add." ptxType " %0, [%1];" \
                 : "=" constraint(sum)                                             \
                 : "l"(at)                                                         \
                 : "memory");                                                      \
    return sum;                                                                    \
  }                                                                                \
  __device__ void storeToAll(T* at, T value) {                                     \
    asm volatile("multimem.st.relaxed.sys.global." ptxType " [%0], %1;"            \
                 :                                                                 \
                 : "l"(at), constraint(value)                                      \
                 : "memory");                                                      \
  }
MULTIMEM_ACCESS(uint32_t, "u32", "r")
MULTIMEM_ACCESS(uint64_t, "u64", "l")
MULTIMEM_ACCESS(float, "f32", "f")
MULTIMEM_ACCESS(double, "f64", "d")

__device__ float4 loadSum(const float4* at) {
  float4 v;
  asm volatile("multimem.ld_reduce.relaxed.sys.global.add.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w)
               : "l"(at)
               : "memory");
  return v;
}

__device__ void storeToAll(float4* at, float4 v) {
  asm volatile("multimem.st.relaxed.sys.global.v4.f32 [%0], {%1, %2, %3, %4};"
               :
               : "l"(at), "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w)
               : "memory");
}

// reduceInSwitch reduces this block's share of count items, from one multimem address to another.
template <typename T, int depth>
__device__ void reduceInSwitch(const ncclDevComm& comm, T* to, const T* from, size_t count) {
  Share share = blockShare(comm, count, 32);
  for (size_t i = share.from + threadIdx.x; i < share.to; i += depth * blockDim.x) {
    T sums[depth];
#pragma unroll
    for (int d = 0; d < depth; d++) {
      if (i + d * blockDim.x < share.to) sums[d] = loadSum(from + i + d * blockDim.x);
    }
#pragma unroll
    for (int d = 0; d < depth; d++) {
      if (i + d * blockDim.x < share.to) storeToAll(to + i + d * blockDim.x, sums[d]);
    }
  }
}

template <typename T, int depth> __device__ void allReduceInSwitch(const ncclDevComm& comm, const Operands& args) {
  TeamBarrier barrier(comm, /*multimem=*/true);
  const T* from = (const T*)ncclGetLsaMultimemPointer(args.send, args.sendOffset, comm);
  T* to = (T*)ncclGetLsaMultimemPointer(args.recv, args.recvOffset, comm);

  // Of these types, only float has a vector form. The tuned kernel uses it for all but the last few elements.
  size_t done = 0;
  if (std::is_same<T, float>::value && depth > 1 && args.sendOffset % 16 == 0) {
    reduceInSwitch<float4, depth>(comm, (float4*)to, (const float4*)from, args.count / 4);
    done = args.count / 4 * 4;
  }
  reduceInSwitch<T, depth>(comm, to + done, from + done, args.count - done);
  barrier.waitForWrites();
}

#else // Older GPUs have no multimem instructions.
template <typename T, int depth> __device__ void allReduceInSwitch(const ncclDevComm&, const Operands&) { __trap(); }
#endif

template <typename T> __device__ void multimemPlain(const ncclDevComm& comm, const Operands& args) {
  allReduceInSwitch<T, 1>(comm, args);
}
FOR_WIDE_TYPES(all_reduce_multimem, multimemPlain)

template <typename T> __device__ void multimemTuned(const ncclDevComm& comm, const Operands& args) {
  allReduceInSwitch<T, 4>(comm, args);
}
FOR_WIDE_TYPES(all_reduce_multimem_tuned, multimemTuned)
