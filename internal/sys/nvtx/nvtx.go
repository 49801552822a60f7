// Package nvtx shows named ranges of time to a profiler such as Nsight Systems.
//
// NVTX has no library to link. A profiler names its own library in an environment variable. The program loads that
// library and offers it tables of function pointers, which the profiler fills.
package nvtx

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

// These numbers are fixed by NVTX's interface to profilers.
enum { CALLBACKS_TABLE = 1, VERSION_TABLE = 3 };
enum { CORE_MODULE = 1, MODULES = 7 };
enum { RANGE_START = 5, RANGE_END = 7 };

// sizes is the number of functions in each of NVTX's modules. None has more than SLOTS.
enum { SLOTS = 32 };
static const unsigned sizes[MODULES] = {0, 16, 9, 15, 7, 16, 7};

// The profiler is given slots, and stores its functions through them.
static void *functions[MODULES][SLOTS];
static void **slots[MODULES][SLOTS];

// moduleTable gives the profiler the slots of one module. It returns 0 if there is no such module.
static int moduleTable(int module, void ****table, unsigned *size) {
  if (module < 1 || module >= MODULES) return 0;
  for (unsigned i = 1; i < sizes[module]; i++) slots[module][i] = &functions[module][i];
  if (table) *table = slots[module];
  if (size) *size = sizes[module];
  return 1;
}

static void ignoreVersion(uint32_t version) { (void)version; }

// exportTable is the function through which the profiler finds everything else.
static const void *exportTable(uint32_t id) {
  static const struct {
    size_t size;
    void *moduleTable;
  } callbacks = {.size = sizeof callbacks, .moduleTable = moduleTable};
  static const struct {
    size_t size;
    uint32_t version, reserved;
    void *setVersion;
  } version = {.size = sizeof version, .version = 3, .setVersion = ignoreVersion};

  if (id == CALLBACKS_TABLE) return &callbacks;
  if (id == VERSION_TABLE) return &version;
  return NULL;
}

// attach loads the profiler's library, if one is named, and reports whether it wants ranges.
static int attach(void) {
  const char *path = getenv("NVTX_INJECTION64_PATH");
  if (!path || !*path) return 0;
  void *library = dlopen(path, RTLD_LAZY);
  if (!library) return 0;

  int (*initialize)(const void *(*)(uint32_t)) = dlsym(library, "InitializeInjectionNvtx2");
  if (!initialize || !initialize(exportTable)) return 0;
  return functions[CORE_MODULE][RANGE_START] && functions[CORE_MODULE][RANGE_END];
}

static uint64_t startRange(const char *name) {
  uint64_t (*start)(const char *) = functions[CORE_MODULE][RANGE_START];
  return start(name);
}

static void endRange(uint64_t id) {
  void (*end)(uint64_t) = functions[CORE_MODULE][RANGE_END];
  end(id);
}
*/
import "C"

import (
	"sync"
	"unsafe"
)

var attachOnce = sync.OnceValue(func() bool { return C.attach() != 0 })

// Attached reports whether a profiler is listening. The first call loads it.
func Attached() bool { return attachOnce() }

// current is the open range. Its name is empty if there is none.
var current struct {
	sync.Mutex
	name string
	id   C.uint64_t
}

// Enter ends the open range, and starts another unless name is empty.
// The ranges belong to the process rather than to a thread, because goroutines move between threads.
func Enter(name string) {
	current.Lock()
	defer current.Unlock()
	if !Attached() || name == current.name {
		return
	}

	if current.name != "" {
		C.endRange(current.id)
	}
	current.name = name
	if name != "" {
		text := C.CString(name)
		defer C.free(unsafe.Pointer(text))
		current.id = C.startRange(text)
	}
}
