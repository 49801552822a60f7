// All-gather and all-reduce on NCCL's own copy and reduce-sum-copy blocks.
#include "common.h"

#if __has_include(<nccl_device/reduce_copy.h>)
__device__ void allGather(const ncclDevComm& comm, const Operands& o) {
  Meeting meeting(comm);
  Share share(o.count, blockIdx.x, gridDim.x, 512);
  ncclLsaCopy<uint8_t>(ncclCoopCta(), input<uint8_t>(o, comm.lsaRank) + share.from, o.recv,
                       o.recvOffset + comm.rank * o.count + share.from, share.to - share.from, comm);
  meeting.leave();
}
KERNEL(all_gather_blocks, allGather)

template <typename T> __device__ void allReduce(const ncclDevComm& comm, const Operands& o) {
  Meeting meeting(comm);
  Share share = blockShare(comm, o.count, 512);
  size_t skip = share.from * sizeof(T);
  ncclLsaReduceSumCopy<T>(ncclCoopCta(), o.send, o.sendOffset + skip, o.recv, o.recvOffset + skip, share.to - share.from, comm);
  meeting.leave();
}
FOR_WIDE_TYPES(all_reduce_blocks, allReduce)
#endif
