package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ncclrun/ncclrun/internal/transport/launcher"
)

// family is the MPI libraries that share an ABI.
type family struct {
	sonames []string
	// programs are its launchers and their daemons, by the names that links to them lead to.
	programs []string
}

var (
	openMPI = family{
		sonames:  []string{"libmpi.so.40"},
		programs: []string{"orterun", "orted", "mpirun", "prterun", "prte", "prted"},
	}
	mpich = family{
		sonames:  []string{"libmpi.so.12", "libmpich.so.12"},
		programs: []string{"mpiexec.hydra", "hydra_pmi_proxy"},
	}
)

func isSet(variable string) bool { return os.Getenv(variable) != "" }

// offersPMI reports whether the launcher serves PMI 1 or 2, which is what MPICH usually speaks.
func offersPMI() bool { return slices.ContainsFunc([]string{"PMI_RANK", "PMI_FD", "PMI_PORT"}, isSet) }

// callsForMPI reports whether a launcher started this process. Some launchers tell their size only to MPI itself.
// A lone task that is offered no PMI, as under `srun --pty bash`, has no use for MPI.
func callsForMPI(launch launcher.Launch) bool {
	return launch.Size > 1 || launch.Launcher == launcher.OpenMPI || offersPMI() || isSet("PMIX_RANK")
}

// familiesFor lists the families that the launcher may be able to join, the likeliest first.
// Either family can be built for any of srun's plug-ins.
func familiesFor(launch launcher.Launch) []family {
	switch {
	case launch.Launcher == launcher.OpenMPI:
		return []family{openMPI}
	case isSet("MPI_LOCALNRANKS"):
		return []family{mpich}
	case offersPMI():
		return []family{mpich, openMPI}
	}
	return []family{openMPI, mpich}
}

// searchOrder lists the libraries to try. For each family, the user's LD_LIBRARY_PATH comes first. Next is the install
// that the launcher belongs to, which fits it where the system's library may not. Then comes the loader's own search,
// and last the install of the mpiexec on PATH, which is all that there is to go by under srun.
func searchOrder(families []family) []string {
	userFolders := filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))
	ancestors := ancestorPrograms()
	var onPath []string
	if program, err := exec.LookPath("mpiexec"); err == nil {
		program, _ = filepath.EvalSymlinks(program)
		onPath = []string{program}
	}

	var files []string
	for _, f := range families {
		files = slices.Concat(files,
			f.filesIn(userFolders), f.filesBeside(ancestors), f.sonames, f.filesBeside(onPath))
	}
	return files
}

// filesAt lists where a library may be, given its file or an install's folder.
func filesAt(path string, likeliest []family) []string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute // The loader would search its own path for a name with no slash.
	}
	for _, f := range append(likeliest, openMPI, mpich) {
		if files := f.filesIn(append(libraryFolders(path), path)); len(files) > 0 {
			return files
		}
	}
	return []string{path}
}

// libraryFolders lists where an install keeps its libraries.
func libraryFolders(prefix string) []string {
	return []string{prefix + "/lib", prefix + "/lib64"}
}

// filesIn lists the family's libraries that exist in the folders.
func (f family) filesIn(folders []string) []string {
	var files []string
	for _, folder := range folders {
		for _, soname := range f.sonames {
			file := filepath.Join(folder, soname)
			if _, err := os.Stat(file); err == nil && filepath.IsAbs(file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// filesBeside lists the libraries that were installed with the first of programs that belongs to the family.
func (f family) filesBeside(programs []string) []string {
	for _, program := range programs {
		if slices.Contains(f.programs, filepath.Base(program)) {
			prefix := filepath.Dir(filepath.Dir(program))
			return f.filesIn(libraryFolders(prefix))
		}
	}
	return nil
}

// ancestorPrograms lists the programs of this process's parent, its parent and so on, as far as they may be read.
// A script or a profiler can stand between a launcher and its process.
func ancestorPrograms() []string {
	var programs []string
	for pid := os.Getppid(); pid > 0; pid = parentOf(pid) {
		if program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err == nil {
			programs = append(programs, program)
		}
	}
	return programs
}

// parentOf gives 0 for a process that has no parent, or that is gone.
func parentOf(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(number)
	return parent
}
