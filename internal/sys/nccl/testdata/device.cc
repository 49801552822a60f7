// Compiles only if device.h agrees with a real nccl_device.h. It then prints the requirements that
// device_test.go asks for.
#include <cstdio>
#include <cstring>
#include <nccl_device.h>
#include "../device.h"

#define SAME_FIELD(ours, theirs, field) \
  static_assert(offsetof(ours, field) == offsetof(theirs, field), #field); \
  static_assert(sizeof(ours::field) == sizeof(theirs::field), #field);
#define PROPERTY(field) SAME_FIELD(Properties, ncclCommProperties, field)

SAME_FIELD(Team, ncclTeam, nRanks) SAME_FIELD(Team, ncclTeam, rank)
static_assert(sizeof(Team) == sizeof(ncclTeam));
PROPERTY(size) PROPERTY(magic) PROPERTY(version) PROPERTY(deviceApiSupport) PROPERTY(multimemSupport)
#if NCCL_VERSION_CODE >= 22907
PROPERTY(ginType) PROPERTY(railedGinType)
static_assert(int(GIN_RAIL) == int(NCCL_GIN_CONNECTION_RAIL));
#else
static_assert(offsetof(Properties, oldGinType) == offsetof(ncclCommProperties, ginType));
#endif

// Each cast compiles only if the function has that type.
using Query = decltype(static_cast<ncclResult_t (*)(ncclComm_t, ncclCommProperties*)>(ncclCommQueryProperties));
using Create = decltype(
    static_cast<ncclResult_t (*)(ncclComm_t, const ncclDevCommRequirements*, ncclDevComm*)>(ncclDevCommCreate));
using Destroy = decltype(static_cast<ncclResult_t (*)(ncclComm_t, const ncclDevComm*)>(ncclDevCommDestroy));
using TeamLsa = decltype(static_cast<ncclTeam (*)(ncclComm_t)>(ncclTeamLsa));

static ncclDevCommRequirements r = NCCL_DEV_COMM_REQUIREMENTS_INITIALIZER;  // static, so that its padding is zero

int main() {
  r.lsaMultimem = true;
  r.lsaBarrierCount = 1;
  r.barrierCount = 2;
  r.railGinBarrierCount = 3;
  r.ginSignalCount = 5;
  r.ginCounterCount = 6;
#if NCCL_VERSION_CODE >= 23000
  r.worldGinBarrierCount = 7;
#endif
#if NCCL_VERSION_CODE >= 22907
  r.ginConnectionType = NCCL_GIN_CONNECTION_FULL;
#else
  r.ginForceEnable = true;
#endif
  if (r.size > sizeof(Requirements)) r.size = sizeof(Requirements);
  fwrite(&r, r.size, 1, stdout);
}
