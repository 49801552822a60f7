package mpi

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/transport/launcher"
)

func TestTheLauncherDecidesWhetherAndWhichMPIIsOpened(t *testing.T) {
	const step = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 "
	for settings, want := range map[string]string{
		"":                                      "",
		"SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1": "",
		step:                                    "orterun mpiexec.hydra",
		step + "PMIX_RANK=1":                    "orterun mpiexec.hydra",
		step + "PMI_RANK=1 PMI_SIZE=2":          "mpiexec.hydra orterun",
		step + "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1":       "orterun",
		step + "PMIX_RANK=1 MPI_LOCALNRANKS=4 PMI_RANK=5 PMI_SIZE=8": "mpiexec.hydra",
		"PMIX_RANK=3":     "orterun mpiexec.hydra",
		"PMI_PORT=head:1": "mpiexec.hydra orterun",
	} {
		t.Run(settings, func(t *testing.T) {
			for setting := range strings.FieldsSeq(settings) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			var got []string
			if launch := launcher.Detect(); callsForMPI(launch) {
				for _, f := range familiesFor(launch) {
					got = append(got, f.programs[0])
				}
			}
			if strings.Join(got, " ") != want {
				t.Errorf("got the families of %q, want those of %q", got, want)
			}
		})
	}
}

func TestTheUsersLibraryComesFirstAndThatOfTheLauncherOnPathLast(t *testing.T) {
	root := t.TempDir()
	files := []string{"mine/libmpi.so.40", "mine/libmpi.so.12", "site/lib64/libmpi.so.40", "site/bin/orterun"}
	for _, file := range files {
		testenv.WriteFile(t, root+"/"+file, "", 0o755)
	}
	testenv.Must(t, os.Symlink(root+"/site/bin/orterun", root+"/mpiexec"))
	t.Setenv("PATH", root)
	t.Setenv("LD_LIBRARY_PATH", root+"/absent:"+root+"/mine")

	want := []string{root + "/mine/libmpi.so.40", "libmpi.so.40", root + "/site/lib64/libmpi.so.40"}
	if diff := cmp.Diff(want, searchOrder([]family{openMPI})); diff != "" {
		t.Errorf("the order (-want +got):\n%s", diff)
	}
}

func TestAProcessMayGoOnWhenMPICannotJoin(t *testing.T) {
	launch := launcher.Launch{Launcher: launcher.Srun, Size: 2}
	UseLibrary(t.TempDir() + "/absent")
	defer UseLibrary("")
	for _, err := range []error{prepare(launch), mismatch(launch, "MPICH 4.0.2")} {
		if !errors.Is(err, ErrCannotJoin) {
			t.Errorf("%v does not match ErrCannotJoin", err)
		}
	}
}
