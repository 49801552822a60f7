// The least of profilers, on NVTX's own header: it prints each range.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static nvtxRangeId_t ranges;

static nvtxRangeId_t start(const char *name) {
	fprintf(stderr, "range %d is %s\n", (int)++ranges, name);
	return ranges;
}

static void end(nvtxRangeId_t id) { fprintf(stderr, "range %d ends\n", (int)id); }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t exportTable) {
	const NvtxExportTableCallbacks *callbacks = exportTable(NVTX_ETID_CALLBACKS);
	const NvtxExportTableVersionInfo *version = exportTable(NVTX_ETID_VERSIONINFO);
	NvtxFunctionTable table;
	unsigned size;
	if (version->version != NVTX_VERSION || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) || size != NVTX_CBID_CORE_SIZE) return 0;
	*table[NVTX_CBID_CORE_RangeStartA] = (NvtxFunctionPointer)start;
	*table[NVTX_CBID_CORE_RangeEnd] = (NvtxFunctionPointer)end;
	return 1;
}
