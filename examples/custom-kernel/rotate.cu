#include <nccl.h>
#include <nccl_device.h>

// NewDeviceComm reads this, and refuses a library that the headers do not fit.
extern "C" __device__ const int nccl_headers[2] = {NCCL_VERSION_CODE, sizeof(ncclDevComm)};

// Each rank reads the first number in the next rank's window, and keeps it as its own second.
extern "C" __global__ void rotate(ncclDevComm comm, ncclWindow_t window) {
  ncclLsaBarrierSession<ncclCoopCta> barrier(ncclCoopCta(), comm, ncclTeamTagLsa(), 0);
  barrier.sync(ncclCoopCta(), cuda::memory_order_acq_rel);  // every rank has written
  int* mine = (int*)ncclGetLocalPointer(window, 0);
  if (threadIdx.x == 0) mine[1] = *(int*)ncclGetLsaPointer(window, 0, (comm.lsaRank + 1) % comm.lsaSize);
  barrier.sync(ncclCoopCta(), cuda::memory_order_acq_rel);  // every rank has read
}
