package mpi

import (
	"errors"
	"fmt"
)

// ErrCannotJoin is matched by an error of Start after which the process may go on without MPI: the build has none,
// no library was found, or the library does not fit the launcher.
var ErrCannotJoin = errors.New("MPI cannot join the launcher's processes")

// cannotJoinError matches ErrCannotJoin, and keeps its own text.
type cannotJoinError struct{ error }

func (e cannotJoinError) Unwrap() []error { return []error{e.error, ErrCannotJoin} }

func cannotJoin(format string, args ...any) error {
	return cannotJoinError{fmt.Errorf(format, args...)}
}

// givenLibrary is the argument of UseLibrary.
var givenLibrary string

// UseLibrary makes Start open the MPI at path, which is the library's file or an install's folder. It overrides
// NCCLRUN_MPI_LIB, and must be called before Start.
func UseLibrary(path string) { givenLibrary = path }
