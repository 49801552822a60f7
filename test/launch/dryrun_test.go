package launch

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// listGPUs is the body of a fake nvidia-smi, which lists $GPUS cards. The first also has a MIG instance, which must not
// count as one more card.
const listGPUs = `
for i in $(seq 0 $((GPUS - 1))); do
	echo "GPU $i: NVIDIA H100 80GB HBM3 (UUID: GPU-$i)"
	[ "$i" != 0 ] || echo "  MIG 1g.10gb Device 0: (UUID: MIG-0)"
done
`

// dryRun prepares the wrapper to run with --dry-run, on a machine with 8 GPUs, beside a file named hosts that holds
// hostfile. Leading NAME=VALUE words go into its environment, and the other words are its arguments.
func dryRun(t *testing.T, hostfile string, words ...string) *exec.Cmd {
	testenv.NeedCommand(t, "mpirun.openmpi")
	env := []string{"GPUS=8", "MPIRUN=mpirun.openmpi", "NCCLRUN_BIN=/bin/true"}
	for len(words) > 0 && !strings.HasPrefix(words[0], "-") && strings.Contains(words[0], "=") {
		env = append(env, words[0])
		words = words[1:]
	}

	cmd := command(t, append([]string{wrapperPath(t), "--dry-run"}, words...)...)
	testenv.WriteFile(t, filepath.Join(cmd.Dir, "nvidia-smi"), "#!/bin/sh"+listGPUs, 0o755)
	testenv.WriteFile(t, filepath.Join(cmd.Dir, "hosts"), hostfile, 0o644)
	cmd.Env = slices.Concat(env, []string{"PATH=" + cmd.Dir + ":" + os.Getenv("PATH")})
	return cmd
}

func TestWrapperCountsRanks(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"":                                    "-n 8 -host localhost:8",
		"CUDA_VISIBLE_DEVICES=1,GPU-3,5":      "-n 3 -host localhost:3",
		"CUDA_VISIBLE_DEVICES=0,-1,2":         "-n 1 -host localhost:1",
		"GPUS=1 CUDA_VISIBLE_DEVICES=0,1":     "-n 1 -host localhost:1",
		"GPUS=0 --backend host":               "-n 2 -host localhost:2",
		"GPUS=0 --hosts a,b --backend=host":   "-n 2 -host a:1,b:1",
		"--hosts a,b":                         "-n 16 -host a:8,b:8",
		"--hosts=a:2,b":                       "-n 10 -host a:2,b:8",
		"--hosts a,b --per-host 3":            "-n 6 -host a:3,b:3",
		"--hosts a,b,c --np 4":                "-n 4 -host a:2,b:1,c:1",
		"--hosts a,b,c -np 2":                 "-n 2 -host a:1,b:1",
		"--hosts a,b all_reduce -g 4":         "-n 4 -host a:2,b:2",
		"--hosts a,b all_reduce -g2 -t 4 -b8": "-n 2 -host a:1,b:1",
	} {
		got := output(t, dryRun(t, "", strings.Fields(line)...))
		wantText(t, got, " "+want+" /bin/true")
	}
}

func TestWrapperReadsHostfilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"gpu-1 slots=2\ngpu-2.lan slots=3\n",
		"gpu-1:2\ngpu-2.lan:3",
		"\ufeff# rack 7\r\n\r\n gpu-1\tslots = 2 max_slots=8 # new\r\ngpu-2.lan\u00a003\r\n",
		"gpu-1:2\rgpu-2.lan:3\r",
		"\"gpu-1\",2\n\"gpu-2.lan\";3\n,\n",
		"gpu-1\ngpu-1\ngpu-2.lan\ngpu-2.lan\ngpu-2.lan\n",
	} {
		got := output(t, dryRun(t, text, "--hostfile", "hosts"))
		wantText(t, got, " -n 5 -host gpu-1:2,gpu-2.lan:3 ")
	}
}

func TestWrapperRefusesBadHostfiles(t *testing.T) {
	t.Parallel()
	for message, text := range map[string]string{
		"hosts names no host":             "# none\n",
		"hosts line 2: cannot read":       "a\nb slots=many\n",
		"hosts line 1: '0' is not":        "a:0\n",
		"hosts line 3: a is listed twice": "a:2\nb:2\na:2\n",
		"a is listed 2 times but b once":  "a\nb\na\n",
		"write out the range":             "gpu[1-4]\n",
		"save it as UTF-8":                "\xff\xfea\x00\n\x00",
		"larger than 1 MiB":               strings.Repeat("a\n", 1<<20),
	} {
		wantRefusal(t, dryRun(t, text, "--hostfile", "hosts"), 255, message)
	}
}

func TestWrapperRefusesBadOptions(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		line    string
		code    int
		message string
	}{
		{line: "GPUS=0", code: 5, message: "shows no GPU on localhost"},
		{line: "GPUS=0 MPIRUN=true --hosts a,b", code: 255, message: "a dry run starts nothing on a"},
		{line: "CUDA_VISIBLE_DEVICES=", code: 5, message: "shows no GPU on localhost"},
		{line: "-g 3", code: 255, message: "8 GPUs do not divide into processes of 3"},
		{line: "--np 0", code: 255, message: "'0' is not a number of ranks"},
		{line: "--per-host", code: 255, message: "--per-host needs a value"},
		{line: "--hosts a:2 --np 3", code: 255, message: "--np 3 is more than the 2 ranks"},
		{line: "--hosts a --hostfile hosts", code: 255, message: "not both"},
		{line: "--hostfile absent", code: 255, message: "cannot read the hostfile absent"},
		{line: "--env UNSET", code: 255, message: "give --env UNSET=VALUE"},
		{line: "--program absent", code: 1, message: "cannot run absent"},
		{line: "MPIRUN=absent", code: 1, message: "absent is not on PATH"},
	} {
		wantRefusal(t, dryRun(t, "", strings.Fields(tc.line)...), tc.code, tc.message)
	}
}

func TestWrapperLeavesBindingToWhoeverAsks(t *testing.T) {
	t.Parallel()
	testenv.NeedCommand(t, "mpiexec.mpich")
	for _, launcher := range []string{"MPIRUN=mpirun.openmpi", "MPIRUN=mpiexec.mpich"} {
		got := output(t, dryRun(t, "", launcher))
		wantText(t, got, "-bind-to none")

		got = output(t, dryRun(t, "", launcher, "--mpi-arg", "--bind-to", "--mpi-arg=numa"))
		wantText(t, got, "--bind-to numa")
		if count := strings.Count(got, "-bind-to"); count != 1 {
			t.Errorf("got %d bindings, want only the one asked for: %s", count, got)
		}
	}
}

func TestDryRunCanBePasted(t *testing.T) {
	t.Parallel()
	line := output(t, dryRun(t, "", append([]string{"--"}, awkwardArguments()...)...))

	// This prints the words that a shell makes of the line, one to a line.
	printed := output(t, command(t, "bash", "-c", `printf '%s\n' `+line))
	words := strings.Split(strings.TrimSuffix(printed, "\n"), "\n")
	arguments := words[slices.Index(words, "/bin/true")+1:]
	if diff := cmp.Diff(awkwardArguments(), arguments); diff != "" {
		t.Errorf("the arguments in %s(-want +got):\n%s", line, diff)
	}
}
