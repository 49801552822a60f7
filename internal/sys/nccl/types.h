// Copies of the types of nccl.h, so that building needs no NCCL. testdata/declarations.c checks them.
#pragma once
#include <stddef.h>
#include <stdint.h>

// Config is the newest ncclConfig_t. Releases only append to it, and each reads no more than it knows.
typedef struct {
  size_t size;
  unsigned magic, version;
  int blocking, cgaClusterSize, minCTAs, maxCTAs;
  const char *netName;
  int splitShare, trafficClass;
  const char *commName;
  int collnetEnable, CTAPolicy, shrinkShare, nvlsCTAs, nChannelsPerNetPeer, nvlinkCentricSched;
  int graphUsageMode, numRmaCtx, maxP2pPeers, graphStreamOrdering;
  int launchOrderImplicit, numRmaSig, rmaEagerInit, hostCftMode, nvlsHostMode;
} Config;

typedef struct { char bytes[128]; } UniqueID;
typedef struct { int opCnt, peer, sigIdx, ctx; } SignalWait;

#define CONFIG_MAGIC 0xcafebeefu
#define CONFIG_VERSION 23203
enum { IN_PROGRESS = 7, NO_COLOR = -1, SHRINK_ABORT = 1 };
enum { WINDOW_SYMMETRIC = 1, WINDOW_ALIGNMENT = 4096 };
enum { SCALAR_ON_DEVICE = 0, SCALAR_ON_HOST = 1 };

#ifndef NCCL_H_
typedef int ncclResult_t, ncclDataType_t, ncclRedOp_t, ncclScalarResidence_t;
typedef void *ncclComm_t, *ncclWindow_t, *cudaStream_t;
typedef Config ncclConfig_t;
typedef UniqueID ncclUniqueId;
typedef SignalWait ncclWaitSignalDesc_t;
#endif
