package cuda

/*
#include <dlfcn.h>
#include <stdlib.h>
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
// From then on the loader finds them by name.
var FindMountedDriver = sync.OnceFunc(func() {
	if _, err := os.Stat(filepath.Join(mountedDriver, Library)); err != nil || canOpen(Library) {
		return
	}
	for _, name := range driverLibraries {
		canOpen(filepath.Join(mountedDriver, name)) // Whoever needs one that is missing reports that.
	}
})

// canOpen opens a library for good, and reports whether it could.
func canOpen(path string) bool {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	return C.dlopen(name, C.RTLD_LAZY) != nil
}
