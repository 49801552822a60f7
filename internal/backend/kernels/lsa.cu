// All-reduce and all-to-all by loads and stores on other ranks' windows, and all-reduce by multimem.
#define MOST_THREADS 1024
#include "common.h"

template <typename T> __device__ void reduceOne(const ncclDevComm& comm, const Operands& o, size_t i) {
  T sum = input<T>(o, 0)[i];
  for (int peer = 1; peer < comm.lsaSize; peer++) sum = sum + input<T>(o, peer)[i];
  for (int peer = 0; peer < comm.lsaSize; peer++) output<T>(o, peer)[i] = sum;
}

template <typename T> __device__ void allReducePlain(const ncclDevComm& comm, const Operands& o) {
  Meeting meeting(comm);
  Share share = blockShare(comm, o.count, 32);
  for (size_t i = share.from + threadIdx.x; i < share.to; i += blockDim.x) reduceOne<T>(comm, o, i);
  meeting.leave();
}
FOR_ALL_TYPES(all_reduce_plain, allReducePlain)

template <typename T> __device__ uint4 addLanes(uint4 a, uint4 b) {
  T x[Cut<T>::lanes], y[Cut<T>::lanes];
  memcpy(x, &a, 16);
  memcpy(y, &b, 16);
#pragma unroll
  for (int i = 0; i < Cut<T>::lanes; i++) x[i] = x[i] + y[i];
  memcpy(&a, x, 16);
  return a;
}

template <> __device__ uint4 addLanes<uint8_t>(uint4 a, uint4 b) {
  return {__vadd4(a.x, b.x), __vadd4(a.y, b.y), __vadd4(a.z, b.z), __vadd4(a.w, b.w)};
}

// reduceForSelf serves a message of one vector for each thread at most. Every rank sums all of it and writes only its
// own output, which spares the system-wide fence that writes to a peer need.
template <typename T> __device__ void reduceForSelf(const ncclDevComm& comm, const Operands& o, size_t vectors) {
  Meeting meeting(comm);
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  uint4 sum = {};
  if (i < vectors) {
    sum = __ldcv(input<uint4>(o, 0) + i);
#pragma unroll 4
    for (int peer = 1; peer < comm.lsaSize; peer++) sum = addLanes<T>(sum, __ldcv(input<uint4>(o, peer) + i));
  }
  // Storing the sum waits for the loads, so that once all have met, no rank still reads an input.
  __shared__ volatile uint32_t landed[1024];
  landed[threadIdx.x] = sum.x ^ sum.y ^ sum.z ^ sum.w;
  meeting.sync(ncclCoopCta(), cuda::memory_order_relaxed);
  if (i < vectors) output<uint4>(o, comm.lsaRank)[i] = sum;
}

// reduceVectors keeps 2 * depth loads in flight in each thread: with so few blocks, latency is the limit.
template <typename T, int depth> __device__ void reduceVectors(const ncclDevComm& comm, const Operands& o, size_t head, size_t i) {
  uint4 sum[depth], next[depth];
  int me = comm.lsaRank, ranks = comm.lsaSize;
  const uint4* from = (const uint4*)(input<T>(o, me) + head) + i;
#pragma unroll
  for (int d = 0; d < depth; d++) sum[d] = __ldcs(from + d * blockDim.x);
  for (int step = 1; step < ranks; step++) {
    from = (const uint4*)(input<T>(o, me + step - (me + step < ranks ? 0 : ranks)) + head) + i;
#pragma unroll
    for (int d = 0; d < depth; d++) next[d] = __ldcs(from + d * blockDim.x);
#pragma unroll
    for (int d = 0; d < depth; d++) sum[d] = addLanes<T>(sum[d], next[d]);
  }
  for (int step = 0; step < ranks; step++) {
    uint4* to = (uint4*)(output<T>(o, me + step - (me + step < ranks ? 0 : ranks)) + head) + i;
#pragma unroll
    for (int d = 0; d < depth; d++) to[d * blockDim.x] = sum[d];
  }
}

template <typename T> __device__ void allReduceTuned(const ncclDevComm& comm, const Operands& o) {
  constexpr int depth = 4;
  Cut<T> cut(o.sendOffset, o.count);
  if (cut.ends == 0 && cut.vectors <= gridDim.x * blockDim.x) return reduceForSelf<T>(comm, o, cut.vectors);
  Meeting meeting(comm);
  if (comm.lsaRank == 0 && blockIdx.x == 0 && threadIdx.x < cut.ends) reduceOne<T>(comm, o, cut.end(threadIdx.x));
  Share share = blockShare(comm, cut.vectors, 32);
  size_t i = share.from + threadIdx.x;
  for (; i + (depth - 1) * blockDim.x < share.to; i += depth * blockDim.x) reduceVectors<T, depth>(comm, o, cut.head, i);
  for (; i < share.to; i += blockDim.x) reduceVectors<T, 1>(comm, o, cut.head, i);
  meeting.leave();
}
FOR_ALL_TYPES(all_reduce_tuned, allReduceTuned)

template <int depth> __device__ void allToAll(const ncclDevComm& comm, const Operands& o) {
  Meeting meeting(comm);
  sendToTeam<depth>(comm, o);
  meeting.leave();
}
KERNEL(alltoall_plain, allToAll<1>)
KERNEL(alltoall_tuned, allToAll<8>)

// Multimem has not been run on hardware. The switch sums every rank's element on a load, and copies a store to every rank.
#if __CUDA_ARCH__ >= 900
#define THROUGH_SWITCH(T, suffix, constraint)                                                                             \
  __device__ T loadSum(const T* at) {                                                                                     \
    T sum;                                                                                                                \
    asm volatile("multimem.ld_reduce.relaxed.sys.global.add." suffix " %0, [%1];" : "=" constraint(sum) : "l"(at) : "memory"); \
    return sum;                                                                                                           \
  }                                                                                                                       \
  __device__ void storeToAll(T* at, T value) {                                                                            \
    asm volatile("multimem.st.relaxed.sys.global." suffix " [%0], %1;" ::"l"(at), constraint(value) : "memory");          \
  }
THROUGH_SWITCH(uint32_t, "u32", "r")
THROUGH_SWITCH(uint64_t, "u64", "l")
THROUGH_SWITCH(float, "f32", "f")
THROUGH_SWITCH(double, "f64", "d")

__device__ float4 loadSum(const float4* at) {
  float4 v;
  asm volatile("multimem.ld_reduce.relaxed.sys.global.add.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "l"(at) : "memory");
  return v;
}

__device__ void storeToAll(float4* at, float4 v) {
  asm volatile("multimem.st.relaxed.sys.global.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(at), "f"(v.x), "f"(v.y), "f"(v.z), "f"(v.w) : "memory");
}

template <typename T, int depth> __device__ void reduceInSwitch(const ncclDevComm& comm, T* to, const T* from, size_t count) {
  Share share = blockShare(comm, count, 32);
  for (size_t i = share.from + threadIdx.x; i < share.to; i += depth * blockDim.x) {
    T held[depth];
#pragma unroll
    for (int d = 0; d < depth; d++)
      if (i + d * blockDim.x < share.to) held[d] = loadSum(from + i + d * blockDim.x);
#pragma unroll
    for (int d = 0; d < depth; d++)
      if (i + d * blockDim.x < share.to) storeToAll(to + i + d * blockDim.x, held[d]);
  }
}

template <typename T, int depth> __device__ void allReduceInSwitch(const ncclDevComm& comm, const Operands& o) {
  Meeting meeting(comm, true);
  const T* from = (const T*)ncclGetLsaMultimemPointer(o.send, o.sendOffset, comm);
  T* to = (T*)ncclGetLsaMultimemPointer(o.recv, o.recvOffset, comm);
  size_t done = 0;
  if (std::is_same<T, float>::value && depth > 1 && o.sendOffset % 16 == 0) { // only floats have a vector form
    reduceInSwitch<float4, depth>(comm, (float4*)to, (const float4*)from, o.count / 4);
    done = o.count / 4 * 4;
  }
  reduceInSwitch<T, depth>(comm, to + done, from + done, o.count - done);
  meeting.leave();
}
#else
template <typename T, int depth> __device__ void allReduceInSwitch(const ncclDevComm&, const Operands&) { __trap(); }
#endif

template <typename T> __device__ void multimemPlain(const ncclDevComm& comm, const Operands& o) { allReduceInSwitch<T, 1>(comm, o); }
template <typename T> __device__ void multimemTuned(const ncclDevComm& comm, const Operands& o) { allReduceInSwitch<T, 4>(comm, o); }
FOR_WIDE_TYPES(all_reduce_multimem, multimemPlain)
FOR_WIDE_TYPES(all_reduce_multimem_tuned, multimemTuned)
