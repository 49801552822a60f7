//go:build mpi && anympi

package loader

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include "bind.h"

// The loader's message belongs to the thread, so it is copied at once.
static void *openLibrary(const char *path, int scope, char **why) {
  void *library = dlopen(path, RTLD_LAZY | scope);
  if (!library) *why = strdup(dlerror());
  return library;
}

// Only an MPI library has this function. A tool that wraps MPI's calls does not.
static void *initOf(void *library) { return dlsym(library, "PMPI_Init_thread"); }

static const char *presentFile(void) {
  Dl_info info;
  void *init = initOf(RTLD_DEFAULT);
  return init && dladdr(init, &info) ? info.dli_fname : "";
}

static int isPresent(const char *path) {
  void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  return library && initOf(library) == initOf(RTLD_DEFAULT);
}

// The header of each family refers to one of these symbols, which makes it part of that family's ABI.
static int isOpenMPI(void *library) { return dlsym(library, "ompi_mpi_comm_world") != NULL; }
static int isMPICH(void *library) { return dlsym(library, "MPIR_Dup_fn") != NULL; }
*/
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"
)

// Present gives the file of the MPI library that is already in the process, or "". A preloaded tool can bring one in.
func Present() string { return C.GoString(C.presentFile()) }

// Open makes the functions of mpi.h call the library at path. A name with no slash is looked for on the loader's path.
// It must not be called again once it has succeeded.
func Open(path string) error {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))

	// Merely loading a second MPI mixes up the libraries that both depend on.
	if other := Present(); other != "" && C.isPresent(name) == 0 {
		return fmt.Errorf("%s is already loaded, and a process can have only one MPI: see LD_PRELOAD", other)
	}

	// The library's symbols stay private until it is known to be usable, so that another can still be tried.
	library, err := dlopen(name, C.RTLD_LOCAL)
	if err != nil {
		return err
	}
	isOpenMPI := C.isOpenMPI(library)
	if isOpenMPI == 0 && C.isMPICH(library) == 0 {
		return errors.New("it has the ABI of neither Open MPI nor MPICH")
	}

	// MPI's plug-ins and preloaded tools look for its symbols in the global scope.
	if _, err := dlopen(name, C.RTLD_GLOBAL); err != nil {
		return err
	}
	if missing := C.ncclrun_mpi_bind(library, isOpenMPI); missing != nil {
		return fmt.Errorf("it lacks %s", C.GoString(missing))
	}
	return nil
}

func dlopen(name *C.char, scope C.int) (unsafe.Pointer, error) {
	var why *C.char
	library := C.openLibrary(name, scope, &why)
	if library == nil {
		defer C.free(unsafe.Pointer(why))
		return nil, errors.New(strings.TrimPrefix(C.GoString(why), C.GoString(name)+": "))
	}
	return library, nil
}
