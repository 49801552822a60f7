// Copies of the host-side types of nccl_device.h. testdata/device.cc checks them.
#pragma once
#include <stdbool.h>
#include <stddef.h>

// Requirements is ncclDevCommRequirements of 2.30.7. Releases only append to it, and give defaults to what size leaves
// out. In 2.28.7 it starts at resourceRequirementsList.
typedef struct {
  size_t size;
  unsigned magic, version;
  void *resourceRequirementsList, *teamRequirementsList;
  bool lsaMultimem;
  int barrierCount, lsaBarrierCount, railGinBarrierCount, lsaLLA2ABlockCount, lsaLLA2ASlotCount;
  bool ginForceEnable;
  int ginContextCount, ginSignalCount, ginCounterCount;
  int ginConnectionType;  // this and the next two came in 2.29.7
  bool ginExclusiveContexts;
  int ginQueueDepth, ginTrafficClass, worldGinBarrierCount;
  bool ginStrongSignalsRequired, ginVaSignalsRequired;
} Requirements;

// Properties is ncclCommProperties of 2.30.7. Before 2.29.7 it ends with a GIN type of one byte, in oldGinType.
typedef struct {
  size_t size;
  unsigned magic, version;
  int rank, nRanks, cudaDev, nvmlDev;
  bool deviceApiSupport, multimemSupport;
  unsigned char oldGinType;
  int ginType, nLsaTeams;
  bool hostRmaSupport;
  int railedGinType;
} Properties;

typedef struct { int nRanks, rank, stride; } Team;

enum { DEVICE_STRUCTS_VERSION = 23007, GIN_FULL = 1, GIN_RAIL = 2, DEFAULT_GIN_CONTEXTS = 4 };

typedef int ncclCommQueryPropertiesFn(void *comm, Properties *);
typedef int ncclDevCommCreateFn(void *comm, const void *requirements, void *devComm);
typedef int ncclDevCommDestroyFn(void *comm, const void *devComm);
typedef Team ncclTeamLsaFn(void *comm);
