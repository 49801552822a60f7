package cuda

/*
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// isAbsent reports whether the loader finds no file of that name. A library that it finds stays open.
// It reads dlerror itself, because that belongs to the thread, which a goroutine may leave between two calls.
static int isAbsent(const char *name) {
  if (dlopen(name, RTLD_LAZY)) return 0;
  const char *why = dlerror();
  return strncmp(why, name, strlen(name)) == 0 && strstr(why, "cannot open shared object file") != NULL;
}
*/
import "C"

import (
	"os"
	"path/filepath"
	"sync"
	"unsafe"
)

// mountedDriver is where GKE mounts the driver in a container. It tells the loader nothing.
const mountedDriver = "/usr/local/nvidia/lib64"

// driverLibraries are those that this program, NCCL or the driver itself opens by name. The last compiles PTX.
var driverLibraries = []string{Library, "libnvidia-ml.so.1", "libnvidia-ptxjitcompiler.so.1"}

// FindMountedDriver opens the driver's libraries where GKE mounts them, if the loader's path has no driver.
// From then on the loader finds them by name. A broken driver on the path is not replaced, as other
// programs would meet it too.
var FindMountedDriver = sync.OnceFunc(func() {
	if _, err := os.Stat(filepath.Join(mountedDriver, Library)); err != nil || !isAbsent(Library) {
		return
	}
	for _, name := range driverLibraries {
		keepOpen(filepath.Join(mountedDriver, name))
	}
})

func isAbsent(library string) bool {
	name := C.CString(library)
	defer C.free(unsafe.Pointer(name))
	return C.isAbsent(name) != 0
}

// keepOpen opens a library for good. If it cannot, whoever needs that library reports it.
func keepOpen(path string) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	C.dlopen(name, C.RTLD_LAZY)
}
