package e2e

import (
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/standin"
)

// As on GKE with a PyTorch image, neither the driver nor NCCL is on the loader's path.
func TestStandInTheMountedDriverAndPipsNCCLAreFound(t *testing.T) {
	hostOnly(t)
	needRoot(t)
	host := standin.Install(t, standin.EightGPUs())
	const script = `
		mount -t tmpfs none /usr/local
		mkdir -p /usr/local/nvidia/lib64 env/lib/python3.12/site-packages/nvidia/nccl/lib
		cp -P "$libraries"/libcuda.so.1 "$libraries"/libnvidia-ml.so.1 /usr/local/nvidia/lib64
		cp -P "$libraries"/libnccl.so.2 env/lib/*/*/nvidia/nccl/lib
		mkdir others
		cp -P "$libraries"/* others
		rm others/libcuda.so.1 others/libnvidia-ml.so.1 others/libnccl.so.2
		if [ -n "$broken" ]; then : >"others/$broken"; fi
		exec env -u NCCL_HOME LD_LIBRARY_PATH="$PWD/others" VIRTUAL_ENV="$PWD/env" "$@"`
	runThere := func(line string, variables ...string) *outcome {
		cmd := command(t, 1, line)
		wrapRanks(cmd, "unshare", "--mount", "sh", "-ec", script, "sh")
		cmd.Env = append(host.Environ(cmd.Env), "libraries="+host.LibraryFolder())
		cmd.Env = append(cmd.Env, variables...)
		return finish(t, cmd, nil)
	}

	runThere(standInBenchmark).verified(2)
	o := runThere("ncclrun doctor --json r.json").exitsByFindings()
	o.says(`ok +driver`, `ok +NCCL .*site-packages/nvidia/nccl`)

	// A broken driver on the loader's path is reported, and not replaced by the mounted one.
	runThere(standInBenchmark, "broken=libcuda.so.1").exits(2).says(`libcuda.so.1: file too short`)
}
