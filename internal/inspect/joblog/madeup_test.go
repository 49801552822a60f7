package joblog

import (
	"fmt"
	"strings"
	"testing"
)

// The functions of this file write made-up lines in the layouts of NCCL, PyTorch and torchrun. The job has two ranks on
// each host: ranks 0 and 1 are on gpu0, whose address is 10.0.0.100, and so on.

func hostOf(rank int) string { return fmt.Sprint("gpu", rank/2) }
func pidOf(rank int) int     { return 4000 + rank }

func nccl(rank int, text string) string {
	return fmt.Sprintf("%s:%d:9001 [%d] %s\n", hostOf(rank), pidOf(rank), rank%2, text)
}

func warnPrefix(rank int) string {
	return "\n" + strings.TrimSuffix(nccl(rank, "transport/net_ib.cc:1700 NCCL WARN "), "\n")
}

func warn(rank int, text string) string { return warnPrefix(rank) + text + "\n" }

func joins(rank, place, size int) string {
	return nccl(rank, fmt.Sprintf("NCCL INFO ncclCommInitRankConfig comm 0x55d0 rank %d nranks %d cudaDev %d "+
		"nvmlDev %[3]d busId %x commId 0x1f2e - Init COMPLETE", place, size, rank%2, 0x1b000+rank%2*0x10000))
}

func bootstraps(rank int) string {
	return nccl(rank, fmt.Sprintf("NCCL INFO Bootstrap: Using eth0:10.0.0.%d<0>", 100+rank/2))
}

// starts is what a job prints under NCCL_DEBUG=INFO as it starts.
func starts(size int) string {
	return each(0, size, bootstraps) + each(0, size, func(rank int) string { return joins(rank, rank, size) })
}

func each(first, end int, lines func(rank int) string) string {
	var text strings.Builder
	for rank := first; rank < end; rank++ {
		text.WriteString(lines(rank))
	}
	return text.String()
}

func prefixed(prefix, text string) string {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		lines.WriteString(prefix + line)
	}
	return lines.String()
}

func bareTraceback(exception string) string {
	return "Traceback (most recent call last):\n  File \"train.py\", line 9, in step\n    work()\n" + exception + "\n"
}

func raises(rank int, exception string) string {
	return prefixed(fmt.Sprintf("[rank%d]: ", rank), bareTraceback(exception))
}

func ncclError(code, last string) string {
	return "torch.distributed.DistBackendError: NCCL error in: /pytorch/c10d/NCCLUtils.cpp:77, " +
		code + ", NCCL version 2.27.3\nncclSomeError: It failed.\nLast error:\n" + last
}

func losesPeer(rank int, peer string) string {
	return raises(rank, ncclError("remote process exited or there was a network error",
		"socketProgress: Connection closed by remote peer "+peer+"<41234>"))
}

func retries(rank, peer int) string {
	return warn(rank, fmt.Sprintf("NET/IB: Got completion from peer 10.0.0.%d<5151> with status=12 opcode=0 len=0 "+
		"vendor err 129 (Recv) hca mlx5_0", 100+peer/2))
}

func c10d(rank int, text string) string {
	return fmt.Sprintf("[rank%d]:[E314 09:26:53.589793238 ProcessGroupNCCL.cpp:600] %s\n", rank, text)
}

func worldPrefix(rank int) string {
	return fmt.Sprintf("[PG ID 0 PG GUID 0(default_pg) Rank %d] ", rank)
}

func timesOutIn(rank, place int, group, operation string, elements int) string {
	return c10d(rank, fmt.Sprintf("[Rank %d] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=41, "+
		"OpType=%s, NumelIn=%d, NumelOut=%[3]d, Timeout(ms)=600000) ran for 600017 milliseconds before timing out.",
		place, operation, elements)) +
		c10d(rank, group+" failure detected by watchdog at work sequence id: 41 PG status: last enqueued work: 42, "+
			"last completed work: 40")
}

func timesOut(rank int) string { return timesOutIn(rank, rank, worldPrefix(rank), "ALLREDUCE", 1024) }

func dumps(rank, enqueued, completed int) string {
	return c10d(rank, worldPrefix(rank)+fmt.Sprintf("Received a dump signal due to a collective timeout from  rank 0 "+
		"and we will try our best to dump the debug info. Last enqueued NCCL work: %d, last completed NCCL work: %d.",
		enqueued, completed))
}

func watchdogDies(rank int, reason string) string {
	text := worldPrefix(rank) + "Process group watchdog thread terminated with exception: " + reason
	return c10d(rank, text) + "terminate called after throwing an instance of 'c10::DistBackendError'\n" +
		"  what():  " + text + "\n"
}

func agent(rank int, text string) string {
	return fmt.Sprintf("E0314 09:27:01.100000 %d torch/distributed/elastic/multiprocessing/api.py:870] %s\n",
		3000+rank/2, text)
}

func reported(rank, code int) string {
	return agent(rank, fmt.Sprintf("failed (exitcode: %d) local_rank: %d (pid: %d) of binary: /usr/bin/python",
		code, rank%2, pidOf(rank)))
}

func summarised(rank, code int, traceback string) string {
	return fmt.Sprintf("[0]:\n  time      : 2026-03-14_09:27:01\n  host      : %s.example.org\n"+
		"  rank      : %d (local_rank: %d)\n  exitcode  : %d (pid: %d)\n  error_file: <N/A>\n  traceback : %s\n",
		hostOf(rank), rank, rank%2, code, pidOf(rank), strings.ReplaceAll(traceback, "\n", "\n  "))
}

// exits is what torchrun prints when a worker fails and it gives up.
func exits(rank, code int) string { return reported(rank, code) + summarised(rank, code, "<N/A>") }

func slurmCancels(reason string) string {
	return "slurmstepd: error: *** STEP 77.0 ON gpu0 CANCELLED AT 2026-03-14T09:30:00 " + reason + "***\n"
}

var (
	banner = agent(0, "Setting OMP_NUM_THREADS environment variable for each process to be 1 in default")
	// training is long enough that what is before it has nothing to do with what follows.
	training = strings.Repeat("step 7: loss 0.25, error rate 0.02\n", 2*nearLines)
)

func readText(t testing.TB, name, text string) *Log {
	t.Helper()
	log, err := read(name, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return log
}

// judgeTexts judges files named 0.log, 1.log and so on.
func judgeTexts(t testing.TB, texts ...string) Account {
	t.Helper()
	var logs []*Log
	for i, text := range texts {
		logs = append(logs, readText(t, fmt.Sprint(i, ".log"), text))
	}
	return Judge(logs)
}

func wantLine(t *testing.T, evidence string, line int) {
	t.Helper()
	if want := fmt.Sprintf("0.log:%d: ", line); !strings.HasPrefix(evidence, want) {
		t.Errorf("the evidence is %q, want it to begin with %q", evidence, want)
	}
}

// scenario is some made-up files, and what they should be found to show.
type scenario struct {
	files []string
	want  outcome
	words []string
}

func checkScenarios(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) { check(t, judgeTexts(t, s.files...), s.want, s.words...) })
	}
}

func one(parts ...string) []string { return []string{strings.Join(parts, "")} }

// origin is the outcome in which one rank's own failure is found.
func origin(kind string, rank int, waiting ...int) outcome {
	return outcome{Kind: kind, Conclusive: true, Ranks: []int{rank}, RanOn: []string{hostOf(rank)}, Waiting: waiting}
}

// blaming has an outcome exclude its hosts.
func blaming(o outcome) outcome {
	o.Blamed = o.RanOn
	return o
}
