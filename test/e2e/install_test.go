package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// shell runs a script in a new folder, with $root naming the checkout.
func shell(t *testing.T, script string, env ...string) *outcome {
	t.Helper()
	if testenv.OnGPU() {
		t.Skip("runs on the host back end")
	}
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = t.TempDir()
	cmd.Env = append(append(os.Environ(), "root="+testenv.Root(t), "NCCLRUN_BACKEND=host", "TMPDIR="+shortTempDir(t), "mpirun="+strings.Join(mpirun, " ")), env...)
	return finish(t, cmd, nil)
}

const copyCheckout = `mkdir src; git -C "$root" ls-files -z -co --exclude-standard | tar -C "$root" --null --ignore-failed-read -T - -c | tar -C src -x` + "\n"

func TestTheTarballRunsAnywhere(t *testing.T) {
	shell(t, `make -C "$root" dist BIN="$PWD/built" DIST="$PWD" VERSION=v9 >&2; rm -r built
		tar -xf ncclrun-v9-*.tar.gz --strip-components=1
		test -s share/man/man1/ncclrun.1 -a -s share/bash-completion/completions/ncclrun -a -s lib/libnccl-tuner-ncclrun.so
		PATH=$PWD/bin:$PATH; unset NCCLRUN_BIN
		ncclrun-mpirun --np 2 -e 1M
		"$(realpath bin/reduce_perf_mpi)" -b 1K -e 1K`).exits(0).says("ncclrun v9: host", "PASSED: 2 of 2", "concluded: reduce_perf_mpi")
}

func TestGoInstallFromAGitURL(t *testing.T) {
	shell(t, copyCheckout+`git -C src init -qb main; git -C src add .; git -C src -c user.name=t -c user.email=t@example.com commit -qm all
		export GOPROXY=file://$(go env GOMODCACHE)/cache/download GONOPROXY=github.com/ncclrun GONOSUMDB='*' GOFLAGS=-modcacherw GOMODCACHE=$PWD/modules GOBIN=$PWD
		export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$PWD/src.insteadOf GIT_CONFIG_VALUE_0=https://github.com/ncclrun/ncclrun
		go install -tags mpi github.com/ncclrun/ncclrun/cmd/ncclrun@main
		$mpirun -np 2 ./ncclrun -e 1M`).exits(0).says("ncclrun v0.0.0-", "PASSED: 2 of 2")
}

func TestABuildWithoutMPISaysWhatItIs(t *testing.T) {
	shell(t, `go build -C "$root" -o "$PWD" ./cmd/ncclrun; ./ncclrun version; ./ncclrun all -e 1K; $mpirun -np 2 ./ncclrun`).
		exits(1).says("one process only", "PASSED").saysOnce("started 2 processes, but this program was built without MPI")
}

func TestTheImageRunsFourRanksAsAnOrdinaryUser(t *testing.T) {
	if testenv.OnGPU() {
		t.Skip("runs on the host back end")
	}
	testenv.NeedCommand(t, "buildah")
	system := filepath.Join(testenv.Tool(t, "bare-system"), "root.tar")
	shell(t, copyCheckout+`(cd src; go mod vendor)
		export BUILDAH_ISOLATION=chroot
		b() { buildah --root "$PWD/store" --runroot "$PWD/run" --storage-driver vfs "$@"; }
		image() { b add -q "$(b from --name "$1" scratch)" "$2" "$3" && b commit -q --rm "$1" "localhost/$1"; }
		image base "$system" /; image go "$(go env GOROOT)" /usr/local/go
		mkdir -p "$(go env GOCACHE)/image"
		b build -q --pull-never -v "$(go env GOCACHE)/image:/root/.cache" --build-arg BASE_IMAGE=localhost/base --build-arg GO_IMAGE=localhost/go -t ncclrun src
		b from -q --pull-never --name job ncclrun
		unshare --net bash -c "$(declare -f b)"'
			ip link set lo up
			b run job -- sh -ec "id -u; ncclrun-mpirun --np 4 all --backend host -e 64K -n 2
				mkdir -p ~/.ssh; ssh-keygen -q -N \"\" -f ~/.ssh/id_rsa; /usr/sbin/sshd -t && echo sshd is ready"'`,
		"system="+system).exits(0).says("(?m)^10001$", "4 ranks on 1 host", "PASSED", "sshd is ready")
}
