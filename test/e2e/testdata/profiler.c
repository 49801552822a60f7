// A minimal profiler, built on NVTX's own header. It prints the start and the end of each range.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static nvtxRangeId_t ranges;

static nvtxRangeId_t start(const char *name) {
	ranges++;
	fprintf(stderr, "range %d is %s\n", (int)ranges, name);
	return ranges;
}

static void end(nvtxRangeId_t id) { fprintf(stderr, "range %d ends\n", (int)id); }

// NVTX calls this in the library that NVTX_INJECTION64_PATH names. It returns 0 if the caller's tables are not laid
// out as the header says.
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t exportTable) {
	const NvtxExportTableCallbacks *callbacks = exportTable(NVTX_ETID_CALLBACKS);
	const NvtxExportTableVersionInfo *version = exportTable(NVTX_ETID_VERSIONINFO);
	if (version->version != NVTX_VERSION) return 0;

	NvtxFunctionTable table;
	unsigned size;
	if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size)) return 0;
	if (size != NVTX_CBID_CORE_SIZE) return 0;

	*table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
	*table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;
	return 1;
}
