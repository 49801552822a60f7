// All-to-all by GPU-initiated networking, alone or with stores to the ranks that those reach. Not run on hardware.
#include "common.h"

#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 28, 7)
// Each block sends its share of every chunk, and counts on a signal of its own the shares that it is sent.
template <bool hybrid> __device__ void allToAll(const ncclDevComm& comm, const Operands& o) {
  ncclCoopCta block;
  ncclGin gin(comm, 0);
  uint64_t signalsBefore = gin.readSignal(blockIdx.x); // read before the barrier, after which peers may signal
  ncclBarrierSession<ncclCoopCta> barrier(block, ncclTeamTagWorld(), gin, blockIdx.x);
  barrier.sync(block, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);

  Share share(o.count, blockIdx.x, gridDim.x, 512);
  int teamStart = comm.rank - comm.lsaRank, byStores = hybrid ? comm.lsaSize : 0;
  if (share.from < share.to) {
    for (int k = threadIdx.x; k < comm.nRanks - byStores; k += blockDim.x) {
      int peer = (teamStart + byStores + k) % comm.nRanks;
      gin.put(ncclTeamWorld(comm), peer, o.recv, o.recvOffset + comm.rank * o.count + share.from, o.send,
              o.sendOffset + peer * o.count + share.from, share.to - share.from, ncclGin_SignalInc{blockIdx.x});
    }
    if (hybrid) sendToTeam<4>(comm, o);
    gin.waitSignal(block, blockIdx.x, signalsBefore + comm.nRanks - byStores);
  }
  gin.flush(block);
  barrier.sync(block, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);
}
KERNEL(alltoall_gin, allToAll<false>)
KERNEL(alltoall_hybrid, allToAll<true>)
#endif
