package bootstrap

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func setLauncherEnv(t *testing.T, settings string) {
	for _, l := range launchers {
		for _, name := range []string{l.mark, l.rank, l.size, "SLURM_MPI_TYPE"} {
			t.Setenv(name, "")
		}
	}
	for setting := range strings.FieldsSeq(settings) {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// The variables are those that SLURM 22.05, Open MPI 4.1 and 5.0 and MPICH 4.0 set.
func TestLaunchedTrustsTheInnermostLauncher(t *testing.T) {
	const step = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 "
	for settings, want := range map[string]Launch{
		"":                              {},
		"SLURM_PROCID=0 SLURM_NTASKS=2": {}, // a batch script
		step:                            {srun, 1, 2},
		step + "PMI_RANK=1 PMI_SIZE=2":  {srun, 1, 2},
		step + "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8": {openMPIRun, 5, 8},
		step + "MPI_LOCALNRANKS=4 PMI_RANK=5 PMI_SIZE=8":       {"MPICH's mpiexec", 5, 8},
		"PMI_RANK=2 PMI_SIZE=3":                                {"a PMI launcher", 2, 3},
	} {
		setLauncherEnv(t, settings)
		if got := Launched(); got != want {
			t.Errorf("%q: got %+v, want %+v", settings, got, want)
		}
	}
}

func TestMismatchNeverAdvisesWhatWasJustTried(t *testing.T) {
	for _, tc := range []struct{ launcher, used, library, want string }{
		{srun, "", "Open MPI v4.1.4", "srun --mpi=pmix"},
		{srun, "pmi2", "Open MPI v5.0.8", "srun --mpi=pmix"},
		{srun, "pmix_v4", "MPICH 4.0.2", "srun --mpi=pmi2"},
		{srun, "pmi2", "MPICH 4.3.0", "srun --mpi=pmix"},
		{openMPIRun, "", "MPICH 4.0.2", "the mpiexec that came with"},
	} {
		setLauncherEnv(t, "SLURM_MPI_TYPE="+tc.used)
		if err := (Launch{tc.launcher, 0, 2}).mismatch(tc.library); !strings.Contains(err.Error(), "launch with "+tc.want) {
			t.Errorf("%+v: %v", tc, err)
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
		if got := speaksPMI(maps); got != want {
			t.Errorf("got %v for:\n%s", got, maps)
		}
	}
}
