// Package launch tests scripts/mpirun.sh, the wrapper that starts ncclrun with one rank for each GPU.
// Dry runs test the command that it builds, and a test cluster shows what reaches the ranks under each launcher.
package launch
