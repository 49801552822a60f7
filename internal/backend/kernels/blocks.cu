// All-gather and all-reduce made from NCCL's own building blocks, ncclLsaCopy and ncclLsaReduceSumCopy.
// With headers that lack those, this file has no kernels.
#include "common.h"

#if __has_include(<nccl_device/reduce_copy.h>)
// allGather has each thread block copy its share of this rank's input to this rank's place in every output.
__device__ void allGather(const ncclDevComm& comm, const Operands& args) {
  TeamBarrier barrier(comm);
  Share share(args.count, blockIdx.x, gridDim.x, 512);
  ncclLsaCopy<uint8_t>(ncclCoopCta(), input<uint8_t>(args, comm.lsaRank) + share.from, args.recv,
                       args.recvOffset + comm.rank * args.count + share.from, share.to - share.from, comm);
  barrier.waitForWrites();
}
KERNEL(all_gather_blocks, allGather)

// allReduce has each thread block of each rank sum one share of all the inputs, and write it to every output.
template <typename T> __device__ void allReduce(const ncclDevComm& comm, const Operands& args) {
  TeamBarrier barrier(comm);
  Share share = blockShare(comm, args.count, 512);
  size_t shareOffset = share.from * sizeof(T);
  ncclLsaReduceSumCopy<T>(ncclCoopCta(), args.send, args.sendOffset + shareOffset, args.recv,
                          args.recvOffset + shareOffset, share.to - share.from, comm);
  barrier.waitForWrites();
}
FOR_WIDE_TYPES(all_reduce_blocks, allReduce)
#endif
