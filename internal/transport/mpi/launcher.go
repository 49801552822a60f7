package mpi

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	raw "github.com/ncclrun/ncclrun/internal/sys/mpi"
	"github.com/ncclrun/ncclrun/internal/transport/launcher"
)

// isolated keeps Open MPI 4 from starting a daemon, which needs ssh, for a process with no launcher.
const isolated = "OMPI_MCA_ess_singleton_isolated"

// prepare loads the library, refuses a launch that MPI would not survive, and sets the variables that it needs.
// In a SLURM step without PMIx, Open MPI 4 ends the process from inside MPI_Init, with advice to rebuild it.
func prepare(launch launcher.Launch) error {
	if raw.Build == raw.Absent && launch.Size > 1 {
		return cannotJoin("%s started %d processes, but this program was built without MPI: rebuild it with -tags mpi",
			launch.Launcher, launch.Size)
	}
	if err := load(launch); err != nil || !raw.Loaded() {
		return err
	}
	if _, set := os.LookupEnv(isolated); !set && launch.Size == 0 {
		return os.Setenv(isolated, "1")
	}
	library := raw.Library()
	if !isOpenMPI(library) {
		return nil
	}
	maps, _ := os.ReadFile("/proc/self/maps")
	if !inStepWithoutPMIx(launch) || supportsPMI(string(maps)) {
		return avoidLocalBridges(string(maps))
	}
	if launch.Size > 1 {
		return mismatch(launch, library)
	}
	// A step of one task, such as `srun --pty bash`, needs no launcher, so Open MPI is told to ignore SLURM.
	if err := os.Setenv("OMPI_MCA_schizo", "^slurm"); err != nil {
		return err
	}
	return os.Setenv(isolated, "1")
}

func isOpenMPI(library string) bool { return strings.HasPrefix(library, "Open MPI") }

func inStepWithoutPMIx(launch launcher.Launch) bool {
	inStep := launch.Size > 0 && launch.Launcher != launcher.OpenMPI && os.Getenv("SLURM_STEP_ID") != ""
	return inStep && os.Getenv("PMIX_RANK") == ""
}

var mappedLibrary = regexp.MustCompile(`(/.*)/lib(mpi|pmi2?)\.so`)

// supportsPMI reports whether the Open MPI in a process's memory map can use a launcher that lacks PMIx.
// One built --with-pmi links SLURM's library, or has plug-ins that do.
func supportsPMI(maps string) bool {
	for _, match := range mappedLibrary.FindAllStringSubmatch(maps, -1) {
		folder, name := match[1], match[2]
		plugins, _ := filepath.Glob(folder + "/openmpi/mca_pmix_[sc]*.so") // This matches s1, s2 and cray.
		if name != "mpi" || len(plugins) > 0 {
			return true
		}
	}
	return false
}

// mismatch explains a launcher that does not fit the library. Unnoticed, that gives many jobs of one rank, which pass.
func mismatch(launch launcher.Launch, library string) error {
	ownLauncher, usualPMI, otherPMI := "mpirun", "pmix", "pmi2"
	if !isOpenMPI(library) { // The other libraries descend from MPICH.
		ownLauncher, usualPMI, otherPMI = "mpiexec", "pmi2", "pmix"
	}
	used := launch.Launcher
	fix := fmt.Sprintf("the %s that came with that library", ownLauncher)
	if launch.Launcher == launcher.Srun {
		tried := os.Getenv("SLURM_MPI_TYPE")
		if tried != "" {
			used += " --mpi=" + tried
		}
		advised := usualPMI
		if strings.HasPrefix(tried, usualPMI) { // This library must have been built for the other.
			advised = otherPMI
		}
		fix = fmt.Sprintf("srun --mpi=%s, or, if srun --mpi=list lacks it, with %s", advised, fix)
	}
	return cannotJoin("%s started %d processes, but %s cannot join them into one job: launch with %s",
		used, launch.Size, library, fix)
}
