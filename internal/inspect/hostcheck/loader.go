package hostcheck

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

// The loader's message belongs to the thread, so it is copied at once.
static void *openAsNCCLDoes(const char *name, char **why) {
  void *library = dlopen(*name ? name : NULL, RTLD_NOW | RTLD_LOCAL);
  if (!library) *why = strdup(dlerror());
  return library;
}

static const char *pathOfLibrary(void *library) {
  struct link_map *map;
  return dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

static void **getDeviceList(void *function, int *count) { return ((void **(*)(int *))function)(count); }
static const char *getDeviceName(void *function, void *device) { return ((const char *(*)(void *))function)(device); }
static void freeDeviceList(void *function, void **list) { ((void (*)(void **))function)(list); }
*/
import "C"

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// FindPlugins gives the plugins that a loaded NCCL would take, by the settings that this process was started with.
func FindPlugins(software result.Software) ncclenv.Plugins {
	return ncclenv.Resolve(ncclenv.Local(), software.NCCLCode).FindPlugins(loaderOf(software.NCCLPath))
}

// loaderOf gives a loader that searches as the libnccl at a path does. Only really loading a library shows whether all
// that it needs is there. The loader calls none of its functions, and unloads it again.
func loaderOf(ncclPath string) ncclenv.Loader {
	folders := foldersSearchedFirst(ncclPath)
	return func(name string, wanted []string) (ncclenv.Library, error) {
		handle, err := dlopen(findIn(folders, name))
		if err != nil {
			return ncclenv.Library{}, err
		}
		defer C.dlclose(handle)

		library := ncclenv.Library{Path: cmp.Or(C.GoString(C.pathOfLibrary(handle)), "the program itself")}
		for _, symbol := range wanted {
			if dlsym(handle, symbol) != nil {
				library.Symbols = append(library.Symbols, symbol)
			}
		}
		return library, nil
	}
}

// foldersSearchedFirst lists where the system's loader looks on behalf of a library that names folders of its own, as
// conda's libnccl does. A call from this program would not look there.
func foldersSearchedFirst(library string) []string {
	file, err := elf.Open(library)
	if err != nil {
		return nil
	}
	defer file.Close()

	lists, _ := file.DynString(elf.DT_RPATH)
	if runPaths, _ := file.DynString(elf.DT_RUNPATH); len(runPaths) > 0 {
		lists = append([]string{os.Getenv("LD_LIBRARY_PATH")}, runPaths...)
	}
	origin := strings.NewReplacer("$ORIGIN", filepath.Dir(library), "${ORIGIN}", filepath.Dir(library))
	return strings.FieldsFunc(origin.Replace(strings.Join(lists, ":")), func(r rune) bool { return r == ':' })
}

// findIn gives the path of a library in the first folder that has it, or else its name.
func findIn(folders []string, name string) string {
	if name == "" || strings.Contains(name, "/") {
		return name
	}
	for _, folder := range folders {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			return filepath.Join(folder, name)
		}
	}
	return name
}

// listVerbsDevices names the devices that the libibverbs at a path has a provider for. It opens none of them.
// The library stays loaded, since its providers have registered with it.
func listVerbsDevices(path string) ([]string, error) {
	handle, err := dlopen(path)
	if err != nil {
		return nil, err
	}
	getList := dlsym(handle, "ibv_get_device_list")
	getName := dlsym(handle, "ibv_get_device_name")
	freeList := dlsym(handle, "ibv_free_device_list")
	if getList == nil || getName == nil || freeList == nil {
		return nil, fmt.Errorf("%s is not libibverbs", path)
	}

	var count C.int
	list, err := C.getDeviceList(getList, &count)
	if list == nil {
		return nil, fmt.Errorf("%s cannot list devices: %w", path, cmp.Or(err, errors.ErrUnsupported))
	}
	defer C.freeDeviceList(freeList, list)

	var names []string
	for _, device := range unsafe.Slice(list, count) {
		names = append(names, C.GoString(C.getDeviceName(getName, device)))
	}
	return names, nil
}

func dlopen(name string) (unsafe.Pointer, error) {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))

	var message *C.char
	handle := C.openAsNCCLDoes(cName, &message)
	defer C.free(unsafe.Pointer(message))

	// The message starts with the file at fault, which may be one that this library needs.
	why, isOwnFault := strings.CutPrefix(C.GoString(message), name+": ")
	switch {
	case handle != nil:
		return handle, nil
	case isOwnFault && strings.HasPrefix(why, "cannot open shared object file: No such file"):
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return nil, fmt.Errorf("%s cannot be loaded: %s", name, why)
}

func dlsym(handle unsafe.Pointer, symbol string) unsafe.Pointer {
	name := C.CString(symbol)
	defer C.free(unsafe.Pointer(name))
	return C.dlsym(handle, name)
}
