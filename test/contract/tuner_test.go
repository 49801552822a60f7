package contract

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The plugin must follow every rule of the released table at both ends of its range, and add none of its own.
func TestTunerFollowsTheReleasedTable(t *testing.T) {
	t.Parallel()
	// NCCL numbers these in this order.
	collectives := []string{"broadcast", "reduce", "allgather", "reducescatter", "allreduce"}
	algorithms := []string{"tree", "ring", "collnet_direct", "collnet_chain", "nvls", "nvls_tree", "pat"}
	protocols := []string{"ll", "ll128", "simple"}

	asker := filepath.Join(t.TempDir(), "ask_tuner")
	finish(t, exec.Command("cc", "-o", asker, "testdata/ask_tuner.c", "-ldl")).exits(0)
	table := releasedFile("tuner.conf")
	ask := func(collective, bytes, nodes, ranks, want string) {
		number := strconv.Itoa(slices.Index(collectives, collective))
		cmd := exec.Command(asker, besideProgram("libnccl-tuner-ncclrun.so"), number, bytes, nodes, ranks)
		cmd.Env = append(os.Environ(), "NCCL_TUNER_CONFIG_FILE="+table)
		if got := strings.TrimSpace(finish(t, cmd).exits(0).output); got != want {
			t.Errorf("%s of %s bytes on %s ranks: algorithm, protocol and channels are %q, want %q",
				collective, bytes, ranks, got, want)
		}
	}
	for _, rule := range entries(read(t, table)) {
		cells := strings.Split(rule, ",")
		want := fmt.Sprintf("%d %d %s", slices.Index(algorithms, cells[3]), slices.Index(protocols, cells[4]), cells[5])
		for _, bytes := range cells[1:3] {
			ask(cells[0], bytes, cells[6], cells[7], want)
		}
	}
	const leftToNCCL = "-1 -1 -1"
	ask("allreduce", "1024", "2", "16", leftToNCCL)
	ask("allreduce", "2048", "2", "8", leftToNCCL)
}
