package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testcluster"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// These tests are of how the program that make build makes finds and opens MPI.

// installedMPI is a launcher, the beginning of its library's name, and the flags that compile against that library.
type installedMPI struct{ launcher, library, compileFlags string }

// eachMPI runs a parallel subtest for each MPI. Nothing but its launcher says where Open MPI 5 is.
func eachMPI(t *testing.T, test func(*testing.T, installedMPI)) {
	hostOnly(t)
	testenv.NeedCommand(t, "mpirun", "mpiexec.mpich")
	five := testenv.Tool(t, "openmpi5")
	flagsOfFive := "-I" + five + "/include " + five + "/lib/libmpi.so -Wl,-rpath," + five + "/lib"
	for name, mpi := range map[string]installedMPI{
		"openmpi":  {mpirun, "Open MPI v", "$(pkg-config --cflags --libs ompi-c)"},
		"openmpi5": {five + "/bin/" + mpirun, "Open MPI v5", flagsOfFive},
		"mpich":    {"mpiexec.mpich", "MPICH", "$(pkg-config --cflags --libs mpich)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, mpi)
		})
	}
}

// withProgram is shell with $ncclrun as the program.
func withProgram(t *testing.T, script string, settings ...string) *outcome {
	t.Helper()
	return shell(t, script, append(settings, "ncclrun="+program(t, "ncclrun"))...)
}

// withoutMPI begins a script whose commands, when run through $hidden, find every MPI library of the system empty.
const withoutMPI = `
	cat >hide <<-'END'
		for file in $(/sbin/ldconfig -p | grep -oE '/.*/libmpi(ch)?\.so\.[0-9]+$'); do
			mount --bind /dev/null $file
		done
		exec "$@"
	END
	hidden="unshare --mount sh -e hide"
`

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root")
	}
}

func TestWithNoLauncherNoMPIIsLinkedOrOpened(t *testing.T) {
	hostOnly(t)
	for arguments, want := range map[string]string{
		"version":   "opens Open MPI or MPICH",
		"doctor":    "on 1 host",
		"all -e 1K": "PASSED",
	} {
		// The loader logs every library that it maps, linked or opened.
		o := withProgram(t, `LD_DEBUG=files "$ncclrun" `+arguments).exitsOneOf(0, exitBadVerdict)
		o.says(want, "file=libc.so")
		wantNoText(o, "the loader's log", o.stderr, "libmpi")
	}
}

func TestALauncherWithNoLibrary(t *testing.T) {
	hostOnly(t)
	needRoot(t)
	withProgram(t, withoutMPI+`$mpirun -np 1 $hidden "$ncclrun" -e 1K`).exits(0).says("PASSED")

	o := withProgram(t, withoutMPI+`$mpirun -np 2 $hidden "$ncclrun" -e 1K`).exits(exitError)
	o.saysOnce(`started 2 processes, but no MPI library that fits it could be opened\. Tried libmpi\.so\.40 \(`)
}

func TestEachLauncherGetsItsOwnLibrary(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi installedMPI) {
		// The shell stays, as a site's wrapper would, between the launcher and the program.
		o := withProgram(t, mpi.launcher+` -np 2 sh -c '"$0" doctor --json r.json; exit $?' "$ncclrun"`)
		wantText(o, "the library", o.exitsByFindings().report().Software.MPI, mpi.library)

		o = withProgram(t, mpi.launcher+` -np 3 "$ncclrun" `+shortSweep+` --json r.json`)
		wantEqual(o, "ranks", len(o.verified(20).Ranks), 3)
	})
}

func TestAPreloadedPMPIToolSeesTheCalls(t *testing.T) {
	eachMPI(t, func(t *testing.T, mpi installedMPI) {
		o := withProgram(t, `
			cc -shared -fPIC -o tool.so "$root/test/e2e/testdata/pmpi.c" `+mpi.compileFlags+`
			`+mpi.launcher+` -np 2 env LD_PRELOAD="$PWD/tool.so" "$ncclrun" -e 1K`)
		const counts = `: the tool saw [1-9]\d* barriers and [1-9]\d* reductions`
		o.exits(0).says("PASSED", "rank 0"+counts, "rank 1"+counts)
	})
}

// A preloaded function stands in for an MPI that was built without threads.
func TestAnMPIWithoutThreadsGetsAHint(t *testing.T) {
	hostOnly(t)
	o := withProgram(t, `
		cc -shared -fPIC -o single.so "$root/test/e2e/testdata/nothreads.c" $(pkg-config --cflags --libs ompi)
		$mpirun -np 2 env LD_PRELOAD="$PWD/single.so" "$ncclrun" -e 8`)
	o.exits(exitError).saysOnce("does not support threads.*--enable-mt")
}

func TestANamedMPILibrary(t *testing.T) {
	hostOnly(t)
	five := testenv.Tool(t, "openmpi5")
	for _, path := range []string{five, five + "/lib", five + "/lib/libmpi.so"} {
		o := run(t, 0, "NCCLRUN_MPI_LIB="+path+" ncclrun doctor --json r.json").exitsByFindings()
		wantText(o, "the library", o.report().Software.MPI, "Open MPI v5")
	}

	for settings, reason := range map[string]string{
		"NCCLRUN_MPI_LIB=absent":                               "/absent .cannot open shared object file",
		"NCCLRUN_MPI_LIB=" + five + "/lib/libhwloc.so":         "the ABI of neither Open MPI nor MPICH",
		"NCCLRUN_MPI_LIB=" + five + " LD_PRELOAD=libmpi.so.40": "libmpi.so.40 is already loaded",
	} {
		run(t, 0, settings+" ncclrun").exits(exitError).says("cannot use the MPI at", reason)
	}
}

// Debian's MPICH links UCX, which takes over SIGSEGV as it is loaded. Go needs that signal for itself.
func TestOpeningMPILeavesGosSignalHandlers(t *testing.T) {
	hostOnly(t)
	folder := strings.TrimSpace(shell(t, "pkg-config --variable=libdir mpich").exits(0).stdout)
	cmd := command(t, 0, "NCCLRUN_MPI_LIB="+folder+"/libmpich.so ncclrun -e 1K -N 0")
	o := finish(t, cmd, func(stdout func() string) {
		awaitOutput(t, stdout, "1 KiB |")
		sendSignal(t, cmd, syscall.SIGSEGV)
	})
	o.exitsNonZero().says("SIGSEGV: segmentation violation")
	wantNoText(o, "standard error", o.stderr, "Caught signal")
}

func TestOpenMPIIsKeptOffAnIdleDockerBridge(t *testing.T) {
	hostOnly(t)
	c := testcluster.New(t, 2)
	const addBridge = `
		ip link add docker0 type bridge
		ip address add 172.17.0.1/16 dev docker0
		ip link set docker0 up`
	for _, host := range c.Hosts {
		finish(t, host.Command("sh", "-ec", addBridge), nil).exits(0)
	}
	testenv.WriteFile(t, c.Dir+"/.openmpi/mca-params.conf", "btl_tcp_if_include = eth0\n", 0o644)

	// Open MPI would refuse to start if a list to exclude were added to the user's choice.
	for _, settings := range []string{"", "OMPI_MCA_btl_tcp_if_include=eth0", "HOME=" + c.Dir} {
		argv := append(strings.Fields("env "+settings), clusterArgv(t, "-e 1K -T 60")...)
		cmd := c.MPIRun(testcluster.OpenMPI(t), testcluster.Job{}, argv...)
		onCluster(t, c, cmd, nil).exits(0).passedOn(c, c.Names()...)
	}
}
