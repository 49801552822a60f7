package e2e

import (
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// These tests compile the program, which takes every core, so they do not run beside the others.

// copyCheckout is the start of a script that copies the checkout, less what git ignores, into src.
const copyCheckout = `
	mkdir src
	git -C "$root" ls-files -z -co --exclude-standard |
		tar -C "$root" --null --ignore-failed-read -T - -c |
		tar -C src -x
`

func TestTheTarballRunsAnywhere(t *testing.T) {
	skipOnGPU(t)
	testenv.NeedCommand(t, "aarch64-linux-gnu-gcc", "qemu-aarch64")
	o := shell(t, `
		make -C "$root" dist BIN="$PWD/built" DIST="$PWD" VERSION=v9 >&2
		rm -r built
		tar -xf ncclrun-v9-linux-amd64.tar.gz --strip-components=1
		mkdir arm64
		tar -C arm64 -xf ncclrun-v9-linux-arm64.tar.gz --strip-components=1

		PATH=$PWD/bin:$PATH
		unset NCCLRUN_BIN
		ncclrun-mpirun --np 2 -e 1M

		# The program must know its name even if the caller resolves links first, as DCGM does.
		resolved=$(realpath bin/reduce_perf_mpi)
		"$resolved" -b 1K -e 1K`)
	o.exits(0).says("ncclrun v9: host", "PASSED: 2 of 2", "concluded: reduce_perf_mpi")

	for _, name := range []string{
		"share/man/man1/ncclrun.1",
		"share/bash-completion/completions/ncclrun",
		"lib/libnccl-tuner-ncclrun.so",
		"lib/libnccl-profiler-ncclrun.so",
	} {
		wantNonZero(o, "the size of "+name, len(o.file(name)))
		wantNonZero(o, "the size of arm64's "+name, len(o.file("arm64/"+name)))
	}

	t.Run("arm64", func(t *testing.T) {
		// The emulated machine has a C library and nothing else.
		arm64 := shell(t, `
			readelf -h "$prefix"/lib/*.so
			qemu-aarch64 -L /usr/aarch64-linux-gnu "$prefix/bin/ncclrun" all -b 1K -e 1K -n 2 -d all -o all`,
			"prefix="+o.path("arm64"))
		arm64.exits(0).says("Machine: +AArch64", "ncclrun v9: host", "PASSED")
	})
}

func TestBuildsThatLinkAnMPI(t *testing.T) {
	// One follows the other, so a build that took the other's objects from Go's cache would show.
	for _, build := range []struct{ mpi, launcher, file, name string }{
		{mpi: "mpich", launcher: "mpiexec.mpich", file: "libmpich.so.12", name: "MPICH"},
		{mpi: "openmpi", launcher: mpirun, file: "libmpi.so.40", name: "Open MPI"},
	} {
		built := shell(t, `make -C "$root" build MPI=$mpi BIN="$PWD"; ldd ncclrun`, "mpi="+build.mpi)
		built.exits(0).says(build.file)
		ncclrun := "ncclrun=" + built.path("ncclrun")

		shell(t, `"$ncclrun" version`, ncclrun).exits(0).says(build.name)
		shell(t, build.launcher+` -np 2 "$ncclrun" -e 1K`, ncclrun).exits(0).says(build.name, "2 ranks", "PASSED")
		shell(t, `NCCLRUN_MPI_LIB=/lib "$ncclrun"`, ncclrun).exits(exitError).says("this build cannot open an MPI")
	}
}

func TestGoInstallFromAGitURL(t *testing.T) {
	o := shell(t, copyCheckout+`
		git -C src init -qb main
		git -C src add .
		git -C src -c user.name=t -c user.email=t@example.com commit -qm all

		# Nothing is downloaded: git finds the project in the copy, and Go finds other modules in its cache.
		export GIT_CONFIG_COUNT=1
		export GIT_CONFIG_KEY_0=url.file://$PWD/src.insteadOf GIT_CONFIG_VALUE_0=https://github.com/ncclrun/ncclrun
		cache=$(go env GOMODCACHE)
		export GOPROXY=file://$cache/cache/download GONOPROXY=github.com/ncclrun GONOSUMDB='*'
		export GOFLAGS=-modcacherw GOMODCACHE=$PWD/modules GOBIN=$PWD

		go install -tags mpi github.com/ncclrun/ncclrun/cmd/ncclrun@main
		$mpirun -np 2 ./ncclrun -e 1M`)
	o.exits(0).says("ncclrun v0.0.0-", "PASSED: 2 of 2")
}

func TestABuildWithoutMPISaysWhatItIs(t *testing.T) {
	built := shell(t, `go build -C "$root" -o "$PWD" ./cmd/ncclrun`).exits(0)
	ncclrun := "ncclrun=" + built.path("ncclrun")

	shell(t, `"$ncclrun" version`, ncclrun).exits(0).says("built without MPI")
	shell(t, `"$ncclrun" all -e 1K`, ncclrun).exits(0).says("PASSED")
	o := shell(t, `$mpirun -np 2 "$ncclrun"`, ncclrun)
	o.exits(exitError).saysOnce("started 2 processes, but this program was built without MPI")
}

func TestTheImageRunsFourRanksAsAnOrdinaryUser(t *testing.T) {
	skipOnGPU(t)
	testenv.NeedCommand(t, "buildah")
	system := filepath.Join(testenv.Tool(t, "bare-system"), "root.tar")

	o := shell(t, copyCheckout+`"$root/test/e2e/testdata/image.sh" "$system"`, "system="+system)
	const ordinaryUserID = "(?m)^10001$"
	o.exits(0).says(ordinaryUserID, "4 ranks on 1 host", "PASSED", "sshd is ready")
	o.says(`paths: \S+:/usr/local/nvidia/bin /usr/local/nvidia/lib64\n`)
}
