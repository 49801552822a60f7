package mpi

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/transport/launcher"
)

func TestMismatchNeverAdvisesWhatWasJustTried(t *testing.T) {
	for _, tc := range []struct{ launcher, used, library, want string }{
		{launcher.Srun, "", "Open MPI v4.1.4", "srun --mpi=pmix"},
		{launcher.Srun, "pmi2", "Open MPI v5.0.8", "srun --mpi=pmix"},
		{launcher.Srun, "pmix_v4", "MPICH 4.0.2", "srun --mpi=pmi2"},
		{launcher.Srun, "pmi2", "MPICH 4.3.0", "srun --mpi=pmix"},
		{launcher.OpenMPI, "", "MPICH 4.0.2", "the mpiexec that came with"},
	} {
		t.Setenv("SLURM_MPI_TYPE", tc.used)
		err := mismatch(launcher.Launch{Launcher: tc.launcher, Size: 2}, tc.library)
		if !strings.Contains(err.Error(), "launch with "+tc.want) {
			t.Errorf("%+v: the advice is wrong: %v", tc, err)
		}
	}
}

func TestOpenMPIBuiltWithPMIIsRecognized(t *testing.T) {
	plain, withPMI := t.TempDir(), t.TempDir()
	testenv.WriteFile(t, filepath.Join(plain, "openmpi/mca_pmix_ext3x.so"), "", 0o644)
	testenv.WriteFile(t, filepath.Join(withPMI, "openmpi/mca_pmix_s2.so"), "", 0o644)
	line := func(path string) string { return "7f00-7f01 r-xp 00000000 fe:00 42   " + path + "\n" }
	for maps, want := range map[string]bool{
		line(plain+"/libmpi.so.40") + line("/usr/lib/libpmix.so.2"): false,
		line(plain+"/libmpi.so.40") + line("/usr/lib/libpmi2.so.0"): true,
		line(withPMI + "/libmpi.so.40"):                             true,
	} {
		if got := supportsPMI(maps); got != want {
			t.Errorf("got %v, want %v, for:\n%s", got, want, maps)
		}
	}
}
