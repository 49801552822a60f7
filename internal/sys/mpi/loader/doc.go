// Package loader opens an MPI library at run time, so that the program links none.
//
// empi and package mpi are compiled against the mpi.h in this folder, which pkg-config names for them in a build with
// the anympi tag. Its functions forward to Open MPI 4 or 5, or to a library that has MPICH's ABI.
package loader
