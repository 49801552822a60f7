// Package nvtx shows ranges to a profiler such as Nsight Systems.
//
// NVTX has no library to link. A profiler names its own in an environment variable, and fills a table of functions that
// the program offers it.
package nvtx

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

enum { CALLBACKS_TABLE = 1, VERSION_TABLE = 3, MODULES = 7, CORE_MODULE = 1, SLOTS = 32, RANGE_START = 5, RANGE_END = 7 };

// The number of functions in each of NVTX's modules.
static const unsigned sizes[MODULES] = {0, 16, 9, 15, 7, 16, 7};
static void *functions[MODULES][SLOTS], **slots[MODULES][SLOTS];

static int moduleTable(int module, void ****table, unsigned *size) {
	if (module < 1 || module >= MODULES) return 0;
	for (unsigned i = 1; i < sizes[module]; i++) slots[module][i] = &functions[module][i];
	if (table) *table = slots[module];
	if (size) *size = sizes[module];
	return 1;
}

static void ignoreVersion(uint32_t version) { (void)version; }

static const void *exportTable(uint32_t id) {
	static const struct { size_t size; void *moduleTable; } callbacks = {sizeof callbacks, moduleTable};
	static const struct { size_t size; uint32_t version, reserved; void *setVersion; } version = {sizeof version, 3, 0, ignoreVersion};
	return id == CALLBACKS_TABLE ? (const void *)&callbacks : id == VERSION_TABLE ? &version : NULL;
}

static int attach(void) {
	const char *path = getenv("NVTX_INJECTION64_PATH");
	void *library = path && *path ? dlopen(path, RTLD_LAZY) : NULL;
	int (*initialize)(const void *(*)(uint32_t)) = library ? dlsym(library, "InitializeInjectionNvtx2") : NULL;
	return initialize && initialize(exportTable) && functions[CORE_MODULE][RANGE_START] && functions[CORE_MODULE][RANGE_END];
}

static uint64_t startRange(const char *name) { return ((uint64_t(*)(const char *))functions[CORE_MODULE][RANGE_START])(name); }
static void endRange(uint64_t id) { ((void (*)(uint64_t))functions[CORE_MODULE][RANGE_END])(id); }
*/
import "C"

import (
	"sync"
	"unsafe"
)

// Attached reports whether a profiler is listening.
var Attached = sync.OnceValue(func() bool { return C.attach() != 0 })

var current struct {
	sync.Mutex
	name string
	id   C.uint64_t
}

// Enter ends the range before, and starts another unless name is empty. Ranges belong to the process, as goroutines change threads.
func Enter(name string) {
	current.Lock()
	defer current.Unlock()
	if !Attached() || name == current.name {
		return
	}
	if current.name != "" {
		C.endRange(current.id)
	}
	if current.name = name; name != "" {
		text := C.CString(name)
		defer C.free(unsafe.Pointer(text))
		current.id = C.startRange(text)
	}
}
