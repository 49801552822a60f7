// Compiles only if the package's declarations agree with a real nccl.h.
#include <nccl.h>
#include "../types.h"

#define SINCE(version) (NCCL_VERSION_CODE >= version)
#define SAME(a, b) _Static_assert((a) == (b), #a " is not " #b);
#define SAME_TYPE(a, b) _Static_assert(__builtin_types_compatible_p(a, b), #a " is not " #b);
#define SAME_FIELD(ours, theirs, field) \
  SAME(offsetof(ours, field), offsetof(theirs, field)) \
  SAME(sizeof(((ours *)0)->field), sizeof(((theirs *)0)->field))
#define SETTING(field) SAME_FIELD(Config, ncclConfig_t, field)

#if SINCE(22900)
#include POINTER_DECLARATIONS // the lines of NCCL's C++ headers that declare them
#endif

#define FUNCTION(result, name, ...) SAME_TYPE(__typeof__(name), result(__VA_ARGS__))
#include "../functions.h"

// Functions that are called through another's wrapper.
SAME_TYPE(__typeof__(ncclReduceScatter), __typeof__(ncclAllReduce))
#if SINCE(22800)
SAME_TYPE(__typeof__(ncclAlltoAll), __typeof__(ncclAllGather))
SAME_TYPE(__typeof__(ncclGather), __typeof__(ncclBroadcast))
SAME_TYPE(__typeof__(ncclScatter), __typeof__(ncclBroadcast))
#endif

SAME(sizeof(ncclResult_t), sizeof(int)) SAME(sizeof(ncclDataType_t), sizeof(int))
SAME(sizeof(ncclRedOp_t), sizeof(int)) SAME(sizeof(ncclScalarResidence_t), sizeof(int))
SAME(sizeof(UniqueID), sizeof(ncclUniqueId))
SAME((int)IN_PROGRESS, (int)ncclInProgress) SAME(NO_COLOR, NCCL_SPLIT_NOCOLOR)
SAME((int)SCALAR_ON_DEVICE, (int)ncclScalarDevice) SAME((int)SCALAR_ON_HOST, (int)ncclScalarHostImmediate)
SAME(ncclSum, 0) SAME(ncclProd, 1) SAME(ncclMax, 2) SAME(ncclMin, 3) SAME(ncclAvg, 4)
SAME(NCCL_CONFIG_UNDEF_INT, INT32_MIN)

// The error codes that package collectives names.
SAME(ncclUnhandledCudaError, 1) SAME(ncclSystemError, 2) SAME(ncclInternalError, 3)
SAME(ncclInvalidArgument, 4) SAME(ncclInvalidUsage, 5) SAME(ncclRemoteError, 6)
#if SINCE(23007)
SAME(ncclTimeout, 8)
#endif

SETTING(size) SETTING(magic) SETTING(version) SETTING(netName)
#include SETTINGS // those that the Go code allows for this release

#if SINCE(22700)
SETTING(commName)
SAME(SHRINK_ABORT, NCCL_SHRINK_ABORT) SAME(WINDOW_SYMMETRIC, NCCL_WIN_COLL_SYMMETRIC)
#endif

#if SINCE(22900)
SAME_TYPE(__typeof__(ncclGetLsaDevicePointer), __typeof__(ncclGetPeerDevicePointer))
SAME(WINDOW_ALIGNMENT, NCCL_WIN_REQUIRED_ALIGNMENT)
SAME(sizeof(SignalWait), sizeof(ncclWaitSignalDesc_t))
SAME_FIELD(SignalWait, ncclWaitSignalDesc_t, opCnt) SAME_FIELD(SignalWait, ncclWaitSignalDesc_t, peer)
SAME_FIELD(SignalWait, ncclWaitSignalDesc_t, sigIdx) SAME_FIELD(SignalWait, ncclWaitSignalDesc_t, ctx)
#endif

#if SINCE(CONFIG_VERSION)
SAME(sizeof(Config), sizeof(ncclConfig_t)) SAME(CONFIG_MAGIC, NCCL_API_MAGIC)
#endif
