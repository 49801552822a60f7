package joblog

import (
	"fmt"
	"strings"
	"testing"
)

const (
	gpuFull   = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
	eccError  = "CUDA error: uncorrectable ECC error encountered"
	linkError = "CUDA error: uncorrectable NVLink error detected during the execution"
	badAccess = "CUDA error: an illegal memory access was encountered"
)

func TestAHealthyJobAccusesNoOne(t *testing.T) {
	checkScenarios(t, map[string]scenario{
		"no logs":       {},
		"an empty file": {files: one("")},
		"harmless warnings": {files: one(starts(4),
			warn(0, "Failed to open libibverbs.so[.1]"),
			warn(1, "NET/IB : mlx5_0:1 Got async event : client reregistration"),
			warn(2, "Cuda failure 1 'invalid argument'"), training,
			warn(3, "socketProgress: Connection closed by remote peer gpu0<4242>"))},
		"a port that the job did not need": {
			files: one(starts(4), warn(1, "NET/IB : mlx5_4:1 Got non-fatal async event: port error(10)"), training),
			words: []string{"may have outlived"},
		},
		"caught exceptions": {files: one(starts(2), bareTraceback(gpuFull), training,
			prefixed("[rank1]:W0314 09:00:00.0 4001 torch/_dynamo/utils.py:12] ", bareTraceback("KeyError: 1")),
			"Exception ignored in: <function Loader.__del__ at 0x7f>\n",
			"Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nOSError: closed\n")},
		"words of errors": {files: one(starts(2),
			"Error: 0.25 (validation)\n", "[rank0]: mean squared Error: 3\n",
			"retrying after CUDA out of memory\n", "args: on_timeout='Watchdog caught', oom_kill=False\n")},
		"a store that ends first": {files: one(starts(2), c10d(1, "[c10d] recvValue failed on SocketImpl(fd=9): "+
			"Connection reset by peer"))},
	})
}

func TestARanksOwnErrorIsToldFromItsEchoes(t *testing.T) {
	checkScenarios(t, map[string]scenario{
		"an echo that is printed first": {
			files: one(starts(4), losesPeer(0, "gpu1"), raises(3, gpuFull), exits(0, 1), exits(3, 1)),
			want:  origin(OutOfMemory, 3, 0),
		},
		"timeouts in another host's file": {
			files: []string{timesOut(0) + timesOut(1) + exits(0, -6), raises(2, "KeyError: 'x'") + exits(2, 1)},
			want:  origin(Exception, 2, 0, 1),
			words: []string{"1.log:4: KeyError"},
		},
		"a CUDA error that the watchdog meets": {
			files: one(watchdogDies(1, badAccess), exits(1, -6), timesOut(2)),
			want:  origin(CUDAError, 1, 2),
			words: []string{"had a CUDA error: an illegal memory access"},
		},
		"a CUDA error after the rank's own timeout": {
			files: one(timesOut(0), raises(0, "RuntimeError: CUDA error: unspecified launch failure"), exits(0, -6)),
			want:  outcome{Kind: Timeout, Waiting: []int{0}},
		},
		"a storage error in the words of an echo": {
			files: one(raises(1, "ConnectionResetError: [Errno 104] Connection reset by peer"), exits(1, 1)),
			want:  origin(Exception, 1),
		},
		"an exception with a name of its own": {
			files: one(raises(1, "data.shards.Corrupt: shard 9"), exits(1, 1)),
			want:  origin(Exception, 1),
		},
		"the last of a chain": {
			files: one(raises(1, "_queue.Empty"), raises(1, "RuntimeError: DataLoader worker exited"), exits(1, 1)),
			want:  origin(Exception, 1),
			words: []string{"raised RuntimeError: DataLoader"},
		},
		"the same exception on several ranks": {
			files: one(raises(0, "KeyError: 'a0'"), raises(1, "KeyError: 'a1'"), raises(2, "OSError: disk")),
			want:  outcome{Kind: Exception, Conclusive: true, Ranks: []int{0, 1}, Waiting: []int{2}},
			words: []string{"Rank 2 had other errors"},
		},
		"NCCL's last warning": {
			files: one(raises(2, ncclError("unhandled system error",
				"Call to ibv_reg_mr failed with error Cannot allocate memory")), exits(2, 1)),
			want:  origin(NCCLError, 2),
			words: []string{"ulimit -l"},
		},
		"a warning that PyTorch does not repeat": {
			files: one(warn(2, "Error: failed to extend /dev/shm/nccl-a to 9 bytes"),
				raises(2, ncclError("unhandled system error", "")), exits(2, 1)),
			want:  origin(NCCLError, 2),
			words: []string{"--shm-size"},
		},
		"a warning and an exit with no PyTorch": {
			files: one(starts(2), warn(1, "Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1b000"),
				"srun: error: gpu0: task 1: Exited with exit code 3\n"),
			want:  origin(NCCLError, 1),
			words: []string{"same GPU"},
		},
		"an exception with no prefix, after one that was caught": {
			files: one(bareTraceback(gpuFull), bareTraceback("ImportError: no module"), exits(3, 1)),
			want:  origin(Exception, 3),
			words: []string{"ImportError"},
		},
		"an exception with no prefix on every rank": {
			files: one(strings.Repeat(bareTraceback("ImportError: no module"), 2),
				exits(0, 1), summarised(1, 1, "<N/A>")),
			want:  outcome{Kind: Exception, Conclusive: true},
			words: []string{"several processes raised ImportError"},
		},
		"one pod after another": {
			files: one(prefixed("[pod/gpu0/main] ", banner+timesOut(0)+exits(0, -6)),
				prefixed("[pod/gpu1/main] ", banner+raises(3, gpuFull)+exits(3, 1))),
			want: origin(OutOfMemory, 3, 0),
		},
		"one host after another": {
			files: one(banner, raises(3, gpuFull), exits(3, 1), banner, timesOut(0), exits(0, -6)),
			want:  origin(OutOfMemory, 3, 0),
		},
		"a caught exception long before a silent exit": {
			files: one(bareTraceback("OSError: retrying"), training, exits(3, 7)),
			want:  origin(Exited, 3),
		},
		"a caught exception before a timeout": {
			files: one(bareTraceback("OSError: retrying"), timesOut(0), exits(0, -6)),
			want:  outcome{Kind: Timeout, Waiting: []int{0}},
			words: []string{"This may be related: 0.log:4: OSError"},
		},
		"an exception at the end, with no launcher": {
			files: one("Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nKeyError: 1\n"),
			want:  outcome{Kind: Exception, Conclusive: true},
		},
		"an exception that only the summary has": {
			files: one(reported(3, 1), summarised(3, 1, bareTraceback("AssertionError: loss is NaN"))),
			want:  origin(Exception, 3),
			words: []string{"loss is NaN"},
		},
		"a process of mp.spawn": {
			files: one(bareTraceback("torch.multiprocessing.spawn.ProcessExitedException: "+
				"process 1 terminated with signal SIGSEGV"), training),
			want:  outcome{Kind: Killed, Conclusive: true},
			words: []string{"local rank 1 ended on SIGSEGV"},
		},
		"a kill by the launcher": {
			files: one(raises(0, "KeyError: 1"), agent(1, "Sending process 4001 closing signal SIGTERM"),
				exits(0, 1), summarised(1, -9, "Signal 9")),
			want: origin(Exception, 0, 1),
		},
		"a kill for memory": {
			files: one(exits(3, -9), timesOut(0), "slurmstepd: error: Detected 1 oom_kill event in StepId=77.0.\n",
				"srun: error: gpu1: task 1: Out Of Memory\n"),
			want:  origin(OutOfMemory, 3, 0),
			words: []string{"host memory"},
		},
		"a signal under mpirun": {
			files: one(prefixed("[prterun-gpu0-12@1,0]<stderr>: ", losesPeer(0, "gpu1")),
				"prterun noticed that process rank 2 with PID 4002 on node gpu1 exited on\n",
				"signal 11 (Segmentation fault).\n"),
			want: origin(Killed, 2, 0),
		},
	})
}

func TestOnlyEvidenceAgainstHardwareBlamesAHost(t *testing.T) {
	portError := func(rank int) string { return warn(rank, "NET/IB : mlx5_3:1 Got async event : port error") }
	portActive := warn(4, "NET/IB : mlx5_3:1 Got async event : port active")
	checkScenarios(t, map[string]scenario{
		"ECC": {
			files: one(starts(4), watchdogDies(2, badAccess), watchdogDies(3, eccError), timesOut(0)),
			want:  blaming(origin(Hardware, 3, 0, 2)),
		},
		"NVLink": {files: one(watchdogDies(3, linkError), exits(3, -6)), want: blaming(origin(Hardware, 3))},
		"NVLink after a neighbour's exception": {
			files: one(starts(4), raises(2, gpuFull), watchdogDies(3, linkError)),
			want:  origin(OutOfMemory, 2, 3),
		},
		"NVLink on most hosts": {
			files: one(starts(6), watchdogDies(0, linkError), watchdogDies(2, linkError)),
			want:  outcome{Kind: Hardware, Conclusive: true, Ranks: []int{0, 2}, RanOn: []string{"gpu0", "gpu1"}},
			words: []string{"2 of the 3 hosts"},
		},
		"ECC on an unknown host": {
			files: one(watchdogDies(3, eccError)),
			want:  outcome{Kind: Hardware, Conclusive: true, Ranks: []int{3}},
			words: []string{"does not show the host"},
		},
		"off the bus": {
			files: one("gpu1: [812.5] NVRM: Xid (PCI:0000:1b:00): 79, pid=0, GPU has fallen off the bus.\n"),
			want:  blaming(outcome{Kind: Hardware, Conclusive: true, RanOn: []string{"gpu1"}}),
		},
		"a node failure that names only its printer": {
			files: one(slurmCancels("DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ")),
			want:  outcome{Kind: Hardware, Conclusive: true},
		},
		"a port and retries": {
			files: one(starts(6), portError(4), portError(5), retries(0, 4)),
			want:  blaming(outcome{Kind: Hardware, Conclusive: true, RanOn: []string{"gpu2"}, Waiting: []int{0}}),
			words: []string{"mlx5_3 of gpu2 went down"},
		},
		"a port that came back long before": {
			files: one(starts(6), portError(4), portActive, training, retries(0, 4)),
			want:  outcome{Kind: Network, Conclusive: true, Waiting: []int{0}},
			words: []string{"between gpu0 and gpu2"},
		},
		"a port and only timeouts": {
			files: one(starts(6), portError(4), timesOut(0)),
			want:  outcome{Kind: Timeout, Waiting: []int{0}},
			words: []string{"port error"},
		},
	})
}

func TestAnECCErrorNamesItsGPU(t *testing.T) {
	parts := judgeTexts(t, starts(4)+watchdogDies(3, eccError)).Causes[0].Parts
	if len(parts) != 1 || parts[0].PCIAddress != "0000:2b:00.0" {
		t.Errorf("got the parts %+v, want the GPU at 0000:2b:00.0", parts)
	}
}

func TestComplaintsAreFollowedToAPeer(t *testing.T) {
	checkScenarios(t, map[string]scenario{
		"retries with one end in common": {
			files: one(starts(8), retries(0, 4), retries(4, 2), retries(6, 4)),
			want:  outcome{Kind: Network, Conclusive: true, RanOn: []string{"gpu2"}, Waiting: []int{0, 4, 6}},
			words: []string{"between gpu2 and 3 other hosts", "10.0.0.102 is an address of gpu2", "out of retries"},
		},
		"retries that only the watchdog reports": {
			files: one(starts(6), each(0, 4, func(rank int) string {
				_, reason, _ := strings.Cut(ncclError("remote process exited", retries(rank, 4)), "Error: ")
				return watchdogDies(rank, strings.ReplaceAll(reason, warnPrefix(rank), ""))
			})),
			want: outcome{Kind: Network, Conclusive: true, RanOn: []string{"gpu2"}, Waiting: []int{0, 1, 2, 3}},
		},
		"retries with none": {
			files: one(starts(8), retries(0, 2), retries(4, 6)),
			want:  outcome{Kind: Network, Conclusive: true, Waiting: []int{0, 4}},
			words: []string{"no host common to all"},
		},
		"retries to a rank that was killed": {
			files: []string{retries(0, 4), exits(4, -9)},
			want:  origin(Killed, 4),
		},
		"a chain of closed connections": {
			files: one(starts(8), losesPeer(0, "gpu1.example.org"), losesPeer(2, "10.0.0.103"), timesOut(4)),
			want:  outcome{Kind: PeerLost, RanOn: []string{"gpu3"}, Waiting: []int{0, 2, 4}},
		},
		"a peer by its interface's name": {
			files: one(starts(4), losesPeer(0, "gpu1-ib0.example.org")),
			want:  outcome{Kind: PeerLost, RanOn: []string{"gpu1"}, Waiting: []int{0}},
		},
		"a remote error with an old warning": {
			files: one(raises(0, ncclError("remote process exited", "Cuda failure 1 'invalid argument'"))),
			want:  outcome{Kind: PeerLost, Waiting: []int{0}},
		},
		"an address that no host claims": {
			files: one(losesPeer(0, "10.9.9.9")),
			want:  outcome{Kind: PeerLost, Waiting: []int{0}},
			words: []string{"which host has the address 10.9.9.9"},
		},
		"connections that close after a timeout": {
			files: one(starts(4), timesOut(0), losesPeer(2, "gpu0")),
			want:  outcome{Kind: Timeout, Waiting: []int{0}},
		},
	})
}

func TestAnEndFromOutside(t *testing.T) {
	stopped := agent(0, "Received Signals.SIGTERM death signal, shutting down workers")
	cancelled := outcome{Cancelled: true}
	checkScenarios(t, map[string]scenario{
		"a time limit": {
			files: one(starts(4), losesPeer(0, "gpu1"), slurmCancels("DUE TO TIME LIMIT "), exits(2, -9)),
			want:  cancelled,
		},
		"workers that the signal reaches first": {
			files: []string{exits(2, -15), losesPeer(0, "gpu1"), slurmCancels("")},
			want:  cancelled,
		},
		"pods that are deleted": {files: []string{stopped, stopped + losesPeer(2, "gpu0")}, want: cancelled},
		"a time limit after a timeout": {
			files: []string{timesOut(0), slurmCancels("DUE TO TIME LIMIT ")},
			want:  outcome{Kind: Timeout, Waiting: []int{0}},
		},
		"a step that srun ends": {
			files: one(raises(1, "KeyError: 1"), "srun: error: gpu0: task 1: Exited with exit code 1\n",
				"srun: Terminating StepId=77.0\n", slurmCancels(""), "srun: error: gpu1: tasks 2-3: Killed\n"),
			want: origin(Exception, 1, 2, 3),
		},
	})
}

func TestSeveralRuns(t *testing.T) {
	failedRun := banner + raises(1, gpuFull) + exits(1, 1)
	checkScenarios(t, map[string]scenario{
		"the last failed too": {
			files: one(failedRun, banner, timesOut(1)),
			want:  outcome{Kind: Timeout, Waiting: []int{1}},
			words: []string{"holds 2 runs. The last was judged, from line 14."},
		},
		"the last is healthy": {
			files: one(failedRun, banner, training),
			want:  origin(OutOfMemory, 1),
			words: []string{"so run 1 was judged"},
		},
		"a requeue that goes well": {
			files: one(starts(2), slurmCancels("DUE TO PREEMPTION "), exits(0, -15), starts(2)),
		},
		"a requeue with no sign of its start": {
			files: one(slurmCancels("DUE TO JOB REQUEUE "), training, raises(1, gpuFull), exits(1, 1)),
			want:  origin(OutOfMemory, 1),
		},
		"a restart by torchrun": {
			files: one(raises(1, gpuFull), reported(1, 1), raises(0, "KeyError: 1"), exits(0, 1)),
			want:  origin(Exception, 0),
		},
		"a host that starts after another has failed": {
			files: one(prefixed("0: ", failedRun), prefixed("1: ", banner+timesOut(2))),
			want:  origin(OutOfMemory, 1, 2),
		},
		"an earlier job's file": {
			files: []string{failedRun + slurmCancels(""), strings.ReplaceAll(slurmCancels(""), "77", "78")},
			want:  outcome{Cancelled: true},
			words: []string{"Job 78 was judged, and not 0.log."},
		},
	})
	if !judgeTexts(t, failedRun+banner).Restarted || judgeTexts(t, banner+training+failedRun).Restarted {
		t.Error("Restarted does not say whether a run follows the failed one")
	}
}

func TestOnlyTheJobsRanksAreTakenForRanks(t *testing.T) {
	pairs := each(0, 4, func(rank int) string { return joins(rank, rank%2, 2) })
	inGroup := func(rank int) string { return fmt.Sprintf("[PG ID 1 PG GUID 2(tp) Rank %d] ", rank%2) }
	checkScenarios(t, map[string]scenario{
		"a place in a smaller communicator": {
			files: one(pairs, starts(4), warn(3, "Cuda failure 214 'uncorrectable ECC error encountered'")),
			want:  blaming(origin(Hardware, 3)),
		},
		"smaller communicators alone": {
			files: one(pairs, warn(3, "Cuda failure 214 'uncorrectable ECC error encountered'")),
			want:  blaming(outcome{Kind: Hardware, Conclusive: true, RanOn: []string{"gpu1"}}),
		},
		"a place in a group": {
			files: one(timesOutIn(7, 1, inGroup(7), "ALLREDUCE", 8)),
			want:  outcome{Kind: Timeout, Waiting: []int{7}},
			words: []string{"Rank 7 waited in all_reduce 41 of group 2 (tp)"},
		},
		"a place with no prefix": {
			files: one(strings.ReplaceAll(timesOutIn(7, 1, inGroup(7), "ALLREDUCE", 8), "[rank7]:", "")),
			want:  outcome{Kind: Timeout},
		},
		"a role named rank": {
			files: one(prefixed("[rank0]:", raises(6, gpuFull))),
			want:  outcome{Kind: OutOfMemory, Conclusive: true, Ranks: []int{6}},
		},
		"a role named rank, before PyTorch starts": {
			files: one(prefixed("[rank0]:", bareTraceback("ImportError: no module")), exits(6, 1)),
			want:  origin(Exception, 6),
		},
		"a task that is a torchrun": {
			files: one(prefixed("1: ", banner+raises(3, gpuFull)),
				"srun: error: gpu1: task 1: Exited with exit code 1\n"),
			want: origin(OutOfMemory, 3),
		},
		"a pod": {
			files: one(prefixed("[pod/gpu1/main] 2026-03-14T09:26:53.5Z ", raises(3, gpuFull))),
			want:  origin(OutOfMemory, 3),
		},
		"a file for each host": {
			files: []string{bootstraps(0), bootstraps(3) + raises(3, gpuFull)},
			want:  origin(OutOfMemory, 3),
		},
		"a lone file that names another host": {
			files: one(bootstraps(0), raises(3, gpuFull)),
			want:  outcome{Kind: OutOfMemory, Conclusive: true, Ranks: []int{3}},
		},
	})
}
