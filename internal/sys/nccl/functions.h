// The NCCL functions that are called, each as FUNCTION(result, name, parameters), under the release that brought it.
// Whoever includes this defines FUNCTION and SINCE.

FUNCTION(ncclResult_t, ncclGetVersion, int *)
FUNCTION(const char *, ncclGetErrorString, ncclResult_t)
FUNCTION(const char *, ncclGetLastError, ncclComm_t)
FUNCTION(ncclResult_t, ncclGetUniqueId, ncclUniqueId *)
FUNCTION(ncclResult_t, ncclCommInitRankConfig, ncclComm_t *, int, ncclUniqueId, int, ncclConfig_t *)
FUNCTION(ncclResult_t, ncclCommSplit, ncclComm_t, int, int, ncclComm_t *, ncclConfig_t *)
FUNCTION(ncclResult_t, ncclCommFinalize, ncclComm_t)
FUNCTION(ncclResult_t, ncclCommDestroy, ncclComm_t)
FUNCTION(ncclResult_t, ncclCommAbort, ncclComm_t)
FUNCTION(ncclResult_t, ncclCommGetAsyncError, ncclComm_t, ncclResult_t *)
FUNCTION(ncclResult_t, ncclCommCount, ncclComm_t, int *)
FUNCTION(ncclResult_t, ncclCommUserRank, ncclComm_t, int *)
FUNCTION(ncclResult_t, ncclGroupStart, void)
FUNCTION(ncclResult_t, ncclGroupEnd, void)
FUNCTION(ncclResult_t, ncclRedOpCreatePreMulSum, ncclRedOp_t *, void *, ncclDataType_t, ncclScalarResidence_t,
         ncclComm_t)
FUNCTION(ncclResult_t, ncclRedOpDestroy, ncclRedOp_t, ncclComm_t)
FUNCTION(ncclResult_t, ncclAllReduce, const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, ncclComm_t,
         cudaStream_t)
FUNCTION(ncclResult_t, ncclReduceScatter, const void *, void *, size_t, ncclDataType_t, ncclRedOp_t,
         ncclComm_t, cudaStream_t)
FUNCTION(ncclResult_t, ncclReduce, const void *, void *, size_t, ncclDataType_t, ncclRedOp_t, int, ncclComm_t,
         cudaStream_t)
FUNCTION(ncclResult_t, ncclBroadcast, const void *, void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t)
FUNCTION(ncclResult_t, ncclAllGather, const void *, void *, size_t, ncclDataType_t, ncclComm_t, cudaStream_t)
FUNCTION(ncclResult_t, ncclSend, const void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t)
FUNCTION(ncclResult_t, ncclRecv, void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t)

#if SINCE(21900)
FUNCTION(ncclResult_t, ncclMemAlloc, void **, size_t)
FUNCTION(ncclResult_t, ncclMemFree, void *)
FUNCTION(ncclResult_t, ncclCommRegister, ncclComm_t, void *, size_t, void **)
FUNCTION(ncclResult_t, ncclCommDeregister, ncclComm_t, void *)
#endif

#if SINCE(22300)
FUNCTION(ncclResult_t, ncclCommInitRankScalable, ncclComm_t *, int, int, int, ncclUniqueId *, ncclConfig_t *)
#endif

#if SINCE(22700)
FUNCTION(ncclResult_t, ncclCommShrink, ncclComm_t, int *, int, ncclComm_t *, ncclConfig_t *, int)
FUNCTION(ncclResult_t, ncclCommWindowRegister, ncclComm_t, void *, size_t, ncclWindow_t *, int)
FUNCTION(ncclResult_t, ncclCommWindowDeregister, ncclComm_t, ncclWindow_t)
#endif

#if SINCE(22800)
FUNCTION(ncclResult_t, ncclAlltoAll, const void *, void *, size_t, ncclDataType_t, ncclComm_t, cudaStream_t)
FUNCTION(ncclResult_t, ncclGather, const void *, void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t)
FUNCTION(ncclResult_t, ncclScatter, const void *, void *, size_t, ncclDataType_t, int, ncclComm_t, cudaStream_t)
#endif

#if SINCE(22900)
FUNCTION(ncclResult_t, ncclPutSignal, const void *, size_t, ncclDataType_t, int, ncclWindow_t, size_t, int,
         int, unsigned, ncclComm_t, cudaStream_t)
FUNCTION(ncclResult_t, ncclSignal, int, int, int, unsigned, ncclComm_t, cudaStream_t)
FUNCTION(ncclResult_t, ncclWaitSignal, int, ncclWaitSignalDesc_t *, ncclComm_t, cudaStream_t)
FUNCTION(ncclResult_t, ncclGetPeerDevicePointer, ncclWindow_t, size_t, int, void **)
FUNCTION(ncclResult_t, ncclGetLsaDevicePointer, ncclWindow_t, size_t, int, void **)
FUNCTION(ncclResult_t, ncclGetLsaMultimemDevicePointer, ncclWindow_t, size_t, void **)
#endif
