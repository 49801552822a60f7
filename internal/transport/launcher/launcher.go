// Package launcher reads what mpirun, mpiexec or srun says of this process in its environment.
package launcher

import (
	"os"
	"strconv"
)

// Launch is this process's place in a launch. Its zero value means that there is no launcher.
type Launch struct {
	Launcher   string
	Rank, Size int
}

// The names of the launchers that need special handling.
const (
	OpenMPI = "Open MPI's mpirun"
	Srun    = "srun"
)

// launchers are in order of trust: under mpirun in a SLURM job, SLURM's variables describe mpirun's daemons.
// A launcher is recognized by its size variable and by its marker, which tells apart those that use PMI.
var launchers = []struct{ name, marker, rank, size string }{
	{name: OpenMPI, marker: "OMPI_COMM_WORLD_RANK", rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE"},
	{name: "MPICH's mpiexec", marker: "MPI_LOCALNRANKS", rank: "PMI_RANK", size: "PMI_SIZE"},
	{name: Srun, marker: "SLURM_STEP_NUM_TASKS", rank: "PMI_RANK", size: "PMI_SIZE"},
	{name: "a PMI launcher", marker: "PMI_RANK", rank: "PMI_RANK", size: "PMI_SIZE"},
	{name: Srun, marker: "SLURM_PROCID", rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS"},
}

// Detect finds the innermost launcher.
func Detect() Launch {
	for _, l := range launchers {
		size, err := strconv.Atoi(os.Getenv(l.size))
		if err != nil || os.Getenv(l.marker) == "" {
			continue
		}
		rank, _ := strconv.Atoi(os.Getenv(l.rank))
		return Launch{Launcher: l.name, Rank: rank, Size: size}
	}
	return Launch{}
}
