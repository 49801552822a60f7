// All-to-all by GPU-initiated networking (GIN). The hybrid form uses stores within the LSA team, and GIN only for the
// other ranks. These kernels have not been run on hardware.
#include "common.h"

#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 28, 7)
// The input has a chunk for each rank, and each block sends its share of every chunk. A put increments the receiver's
// signal that has the block's number, so each block can count the shares that have arrived for it.
template <bool hybrid> __device__ void allToAll(const ncclDevComm& comm, const Operands& args) {
  ncclCoopCta block;
  ncclGin gin(comm, 0);

  // The signal is read before the barrier, because peers may increment it as soon as they are past that.
  uint64_t signalsBefore = gin.readSignal(blockIdx.x);
  ncclBarrierSession<ncclCoopCta> barrier(block, ncclTeamTagWorld(), gin, blockIdx.x);
  barrier.sync(block, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);

  Share share(args.count, blockIdx.x, gridDim.x, 512);
  int teamStart = comm.rank - comm.lsaRank;
  int ranksByStore = hybrid ? comm.lsaSize : 0;
  if (share.from < share.to) {
    for (int k = threadIdx.x; k < comm.nRanks - ranksByStore; k += blockDim.x) {
      int peer = (teamStart + ranksByStore + k) % comm.nRanks;
      gin.put(ncclTeamWorld(comm), peer,
              args.recv, args.recvOffset + comm.rank * args.count + share.from,
              args.send, args.sendOffset + peer * args.count + share.from,
              share.to - share.from, ncclGin_SignalInc{blockIdx.x});
    }
    if (hybrid) sendToTeam<4>(comm, args);
    gin.waitSignal(block, blockIdx.x, signalsBefore + comm.nRanks - ranksByStore);
  }

  gin.flush(block);
  barrier.sync(block, cuda::memory_order_acq_rel, ncclGinFenceLevel::Relaxed);
}
KERNEL(alltoall_gin, allToAll<false>)
KERNEL(alltoall_hybrid, allToAll<true>)
#endif
