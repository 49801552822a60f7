//go:build mpi && !anympi

package mpi

// Build says how this program gets MPI.
const Build = Linked

// This file is for a build that links MPI. opened.go documents each function.

func Loaded() bool      { return true }
func Preloaded() string { return "" }
func Load(string) error { return errCannotLoad }
