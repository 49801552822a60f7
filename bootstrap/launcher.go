package bootstrap

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/sys/mpi"
)

// Launch is what the launcher says of this process, before MPI starts. Its zero value means no launcher.
type Launch struct {
	Launcher   string
	Rank, Size int
}

const (
	openMPIRun = "Open MPI's mpirun"
	srun       = "srun"
)

// launchers are in order of trust: under mpirun in a SLURM job, SLURM's variables describe mpirun's daemons.
// A launcher is known by its size variable and by mark, which tells apart those that speak PMI.
var launchers = []struct{ name, mark, rank, size string }{
	{openMPIRun, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"MPICH's mpiexec", "MPI_LOCALNRANKS", "PMI_RANK", "PMI_SIZE"},
	{srun, "SLURM_STEP_NUM_TASKS", "PMI_RANK", "PMI_SIZE"},
	{"a PMI launcher", "PMI_RANK", "PMI_RANK", "PMI_SIZE"},
	{srun, "SLURM_PROCID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
}

// Launched reads the launcher's environment variables.
func Launched() Launch {
	for _, l := range launchers {
		if size, err := strconv.Atoi(os.Getenv(l.size)); err == nil && os.Getenv(l.mark) != "" {
			rank, _ := strconv.Atoi(os.Getenv(l.rank))
			return Launch{l.name, rank, size}
		}
	}
	return Launch{}
}

// checkBeforeInit refuses what MPI would not survive: in a SLURM step without PMIx,
// Open MPI 4 ends the process from inside MPI_Init, with advice to rebuild it.
func (l Launch) checkBeforeInit() error {
	if !mpi.Linked && l.Size > 1 {
		return fmt.Errorf("%s started %d processes, but this program was built without MPI: rebuild it with -tags mpi",
			l.Launcher, l.Size)
	}
	library := mpi.Library()
	if !strings.HasPrefix(library, "Open MPI") || !l.inStepWithoutPMIx() {
		return nil
	}
	if maps, _ := os.ReadFile("/proc/self/maps"); speaksPMI(string(maps)) {
		return nil
	}
	if l.Size > 1 {
		return l.mismatch(library)
	}
	// One task needs no launcher, as in `srun --pty bash`. The names are valid.
	_ = os.Setenv("OMPI_MCA_schizo", "^slurm")
	_ = os.Setenv(isolated, "1")
	return nil
}

func (l Launch) inStepWithoutPMIx() bool {
	return l.Size > 0 && l.Launcher != openMPIRun && os.Getenv("SLURM_STEP_ID") != "" && os.Getenv("PMIX_RANK") == ""
}

var mappedLibrary = regexp.MustCompile(`(/.*)/lib(mpi|pmi2?)\.so`)

// speaksPMI reports whether the Open MPI in a process's memory map can use a launcher that lacks PMIx.
// One built --with-pmi links SLURM's library, or has plug-ins that do.
func speaksPMI(maps string) bool {
	for _, match := range mappedLibrary.FindAllStringSubmatch(maps, -1) {
		plugins, _ := filepath.Glob(match[1] + "/openmpi/mca_pmix_[sc]*.so") // s1, s2 and cray
		if match[2] != "mpi" || len(plugins) > 0 {
			return true
		}
	}
	return false
}

// checkWorld catches a launcher that does not match the library, which gives many jobs of one rank that all pass.
func (l Launch) checkWorld(size int) error {
	if size > 1 || l.Size <= 1 {
		return nil
	}
	return l.mismatch(mpi.Library())
}

func (l Launch) mismatch(library string) error {
	own, right, other := "mpirun", "pmix", "pmi2"
	if !strings.HasPrefix(library, "Open MPI") { // the rest descend from MPICH
		own, right, other = "mpiexec", "pmi2", "pmix"
	}
	launcher, fix := l.Launcher, fmt.Sprintf("the %s that came with that library", own)
	if l.Launcher == srun {
		used := os.Getenv("SLURM_MPI_TYPE")
		if used != "" {
			launcher += " --mpi=" + used
		}
		if strings.HasPrefix(used, right) { // this library was built the other way
			right = other
		}
		fix = fmt.Sprintf("srun --mpi=%s, or, if srun --mpi=list lacks it, with %s", right, fix)
	}
	return fmt.Errorf("%s started %d processes, but %s cannot join them into one job: launch with %s",
		launcher, l.Size, library, fix)
}
