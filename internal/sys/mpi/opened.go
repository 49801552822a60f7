//go:build mpi && anympi

package mpi

/*
#include "shim.h"

#ifndef NCCLRUN_OWN_MPI_H
#error "the anympi tag needs packaging/any-mpi on PKG_CONFIG_PATH: build with make"
#endif
*/
import "C"

import (
	"sync/atomic"

	"github.com/ncclrun/ncclrun/internal/sys/mpi/loader"
)

// Build says how this program gets MPI.
const Build = Opened

var loaded atomic.Bool

// Loaded reports whether there is a library to call.
func Loaded() bool { return loaded.Load() }

// Preloaded gives the file of an MPI library that something else brought into the process, or "".
func Preloaded() string { return loader.Present() }

// Load opens the library at path. It comes before Init, and may be called until it succeeds.
func Load(path string) error {
	// UCX installs its signal handlers as soon as it is loaded.
	C.shim_save_signals()
	defer C.shim_restore_signals()
	if err := loader.Open(path); err != nil {
		return err
	}
	loaded.Store(true)
	return nil
}
