package launcher

import (
	"strings"
	"testing"
)

// The variables are those that SLURM 22.05, Open MPI 4.1 and 5.0 and MPICH 4.0 set.
func TestDetectTrustsTheInnermostLauncher(t *testing.T) {
	const step = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 "
	for settings, want := range map[string]Launch{
		"":                              {},
		"SLURM_PROCID=0 SLURM_NTASKS=2": {}, // A batch script has no step.
		step:                            {Srun, 1, 2},
		step + "PMI_RANK=1 PMI_SIZE=2":  {Srun, 1, 2},
		step + "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8": {OpenMPI, 5, 8},
		step + "MPI_LOCALNRANKS=4 PMI_RANK=5 PMI_SIZE=8":       {"MPICH's mpiexec", 5, 8},
		"PMI_RANK=2 PMI_SIZE=3":                                {"a PMI launcher", 2, 3},
	} {
		for _, l := range launchers {
			for _, name := range []string{l.marker, l.rank, l.size} {
				t.Setenv(name, "")
			}
		}
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		if got := Detect(); got != want {
			t.Errorf("%q: got %+v, want %+v", settings, got, want)
		}
	}
}
