package contract

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ncclrun/ncclrun/bootstrap"
)

// Every test relies on NCCLRUN_BACKEND. Others show NCCLRUN_DRILL, NCCL_RAS_ADDR and NCCL_TUNER_CONFIG_FILE at work.
func TestVariablesHaveTheirEffects(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	files := map[string]string{"libnccl.so.2": "", "nccl.conf": "NCCL_ALGO=Tree\n", "matrix": "0 400\n800 0\n"}
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	const (
		printJSON = " ncclrun --json /dev/stdout" + small
		traffic   = " NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY=1 alltoallv_perf -b 4K -e 4K -n 2"
	)
	matrix := "NCCL_TESTS_ALLTOALLV_MATRIX_FILE=" + dir + "/matrix"
	cases := []struct {
		ranks, code   int
		line, pattern string
	}{
		{0, 0, "NCCL_HOME=" + dir + " ncclrun doctor", regexp.QuoteMeta(dir + "/libnccl.so.2")},
		{0, 0, "NCCL_CONF_FILE=" + dir + "/nccl.conf" + printJSON, `"NCCL_ALGO": ?"Tree"`},
		{0, 255, "NCCL_TESTS_DEVICE=-5 all_reduce_perf" + small, `NCCL_TESTS_DEVICE`},
		{2, 7, "NCCL_TESTS_MIN_BW=100000 all_reduce_perf" + small, `FAILED`},
		{2, 0, "NCCL_TESTS_SPLIT=MOD2 all_reduce_perf" + small, `Rank +1 Group +1`},
		{2, 0, "NCCL_TESTS_SPLIT_MASK=0x1 all_reduce_perf" + small, `Rank +1 Group +1`},
		{2, 0, "NCCL_TESTS_ALLTOALLV_SPREAD=0" + traffic, `spread=0\.000`},
		{2, 0, matrix + " NCCL_TESTS_ALLTOALLV_MATRIX_SCALE=2" + traffic, `rank=0 send_bytes=800 recv_bytes=1600`},
	}
	for _, c := range cases {
		name, _, _ := strings.Cut(c.line, "=")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, c.ranks, c.line).exits(c.code).prints(c.pattern)
		})
	}
}

func TestTuningVariablesAreRecorded(t *testing.T) {
	t.Parallel()
	var line string
	var want []string
	for _, name := range []string{
		"NCCL_MIN_NCHANNELS", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_MAX_CONNECTIONS", "CUDA_MODULE_LOADING",
		"CUDA_LAUNCH_BLOCKING", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "OMPI_MCA_coll_a", "UCX_A", "FI_A", "MPIR_CVAR_A",
	} {
		line += name + "=1 "
		want = append(want, ".environment."+name+" = 1")
	}
	saved := run(t, 0, line+"ncclrun --json out.json"+small).exits(0).file("out.json")
	requireAll(t, "out.json", want, jsonValues(t, saved))
}

func TestVariablesOfLaunchers(t *testing.T) {
	for _, variables := range []string{
		"OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3",
		"PMI_RANK=2 PMI_SIZE=3",
		"SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=3",
	} {
		t.Run(variables, func(t *testing.T) {
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			if launch := bootstrap.Launched(); launch.Rank != 2 || launch.Size != 3 {
				t.Errorf("the launch is %+v, want rank 2 of 3", launch)
			}
		})
	}
}

func TestNoColor(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]bool{"": true, "1": false} {
		output := onTerminal(t, "TERM=xterm NO_COLOR="+value+" ncclrun"+small)
		if got := strings.Contains(output, "\x1b["); got != want {
			t.Errorf("with NO_COLOR=%q, colour is %t, want %t: %q", value, got, want, output)
		}
	}
}

// onTerminal runs a command that prints little, and gives what it wrote to a pseudo-terminal.
func onTerminal(t *testing.T, line string) string {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer screen.Close()
	must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	cmd := command(t, 0, line)
	cmd.Stdout = terminal
	cmd.Stderr = terminal
	_ = cmd.Run() // Only the output matters.
	must(t, terminal.Close())
	output, _ := io.ReadAll(screen) // A closed terminal ends in an error, not in EOF.
	return string(output)
}

// The effects of these need a GPU, a network card, a profiler or SLURM. The test can only see that code names them.
func TestOtherVariablesAreStillRead(t *testing.T) {
	t.Parallel()
	names := strings.Fields(`CUDA_VISIBLE_DEVICES CUDA_DEVICE_MAX_CONNECTIONS NVTX_INJECTION64_PATH
		NCCL_DEBUG NCCL_DEBUG_FILE NCCL_SOCKET_IFNAME NCCL_SOCKET_FAMILY NCCL_COMM_ID NCCL_NET NCCL_IB_HCA
		NCCL_IB_DISABLE NCCL_DMABUF_ENABLE MPI_LOCALNRANKS PMIX_RANK SLURM_STEP_ID SLURM_MPI_TYPE`)
	quoted := regexp.MustCompile(`"([A-Z][A-Z0-9_]+)"`)
	var found []string
	must(t, filepath.WalkDir(checkout, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != checkout && notProduct.MatchString(entry.Name()) {
			return fs.SkipDir
		}
		if extension := filepath.Ext(path); extension != ".go" && extension != ".c" {
			return nil
		}
		if !strings.HasSuffix(path, "_test.go") {
			for _, match := range quoted.FindAllStringSubmatch(read(t, path), -1) {
				found = append(found, match[1])
			}
		}
		return nil
	}))
	requireAll(t, "variables named in the source", names, found)
}

// notProduct matches the folders that hold no source of the program or its libraries.
var notProduct = regexp.MustCompile(`^(\..*|test.*|bin|build|dist|examples|scripts)$`)
