package bootstrap

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// Launch is what the launcher says of this process, before MPI starts. Its zero value means no launcher.
type Launch struct {
	Launcher   string
	Rank, Size int
}

// launchers are in order of trust: under mpirun in a SLURM job, SLURM's variables describe mpirun's daemons.
var launchers = []struct{ name, rank, size string }{
	{"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"a PMI launcher (MPICH's mpiexec, or srun --mpi=pmi2)", "PMI_RANK", "PMI_SIZE"},
	{"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
}

// Launched reads the launcher's environment variables.
func Launched() Launch {
	for _, l := range launchers {
		if size, err := strconv.Atoi(os.Getenv(l.size)); err == nil {
			rank, _ := strconv.Atoi(os.Getenv(l.rank))
			return Launch{l.name, rank, size}
		}
	}
	return Launch{}
}

func (l Launch) checkBeforeInit() error {
	if !mpi.Linked && l.Size > 1 {
		return fmt.Errorf("%s started %d processes, but this program was built without MPI: rebuild it with -tags mpi",
			l.Launcher, l.Size)
	}
	return nil
}

// checkWorld catches a launcher that does not match the library, which gives many jobs of one rank that all pass.
func (l Launch) checkWorld(size int) error {
	if size > 1 || l.Size <= 1 {
		return nil
	}
	fix := "the mpirun that came with that library, or srun --mpi=pmix"
	if strings.Contains(mpi.Library(), "MPICH") {
		fix = "the mpiexec that came with that library, or srun --mpi=pmi2"
	}
	return fmt.Errorf("%s started %d processes, but the MPI library (%s) sees each as a job of its own: launch with %s",
		l.Launcher, l.Size, mpi.Library(), fix)
}
