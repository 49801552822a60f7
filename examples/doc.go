// Package examples holds short programs that use the library. Build them with -tags mpi; docs/library.md lists them.
package examples
