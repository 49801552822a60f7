// Package launch tests the ways to install and start ncclrun, end to end on the host back end:
// launchers, scripts/mpirun.sh, deploy/, the Dockerfile and the Makefile. It holds only tests.
package launch
