package joblog

import (
	"fmt"
	"strings"
	"testing"
)

// failsIn is what the watchdog prints when NCCL has an error in an all-reduce of the default group.
func failsIn(rank, elements int, code, last string) string {
	return c10d(rank, fmt.Sprintf("[Rank %d] Collective WorkNCCL(SeqNum=41, OpType=ALLREDUCE, NumelIn=%d, "+
		"NumelOut=%[2]d, Timeout(ms)=600000) raised the following async exception: NCCL error: %s, "+
		"NCCL version 2.28.9\nncclSomeError: It failed.\nLast error:\n%s", rank, elements, code, last)) +
		c10d(rank, worldPrefix(rank)+" failure detected by watchdog at work sequence id: 41 PG status: "+
			"last enqueued work: 41, last completed work: 40")
}

func TestTheRankThatNoticesAMismatchIsNotBlamed(t *testing.T) {
	const truncated = "NET/Socket : peer 10.0.0.100<5> message truncated : receiving 349568 bytes instead of 65536."
	notices := func(elements int) string { return failsIn(2, elements, "invalid usage", truncated) }
	follows := func(rank, elements int) string {
		return failsIn(rank, elements, "remote process exited", "Connection closed by remote peer gpu1<5>")
	}
	undecided := outcome{Kind: Mismatch, Conclusive: true}
	scenarios := map[string]scenario{
		"all print their sizes": {
			files: one(starts(3), notices(1024), follows(0, 1024), follows(1, 1<<20)),
			want:  origin(Mismatch, 1, 0, 2),
			words: []string{"called all_reduce of 1048576 elements"},
		},
		"the receiver is the odd one": {
			files: one(starts(3), notices(1024), follows(0, 1<<20), follows(1, 1<<20)),
			want:  origin(Mismatch, 2, 0, 1),
		},
		"one rank is left that can have sent so much": {
			files: one(starts(3), notices(1024), follows(0, 1024)),
			want:  origin(Mismatch, 1, 0, 2),
			words: []string{"This is inferred"},
		},
		"the job may have other ranks": {files: one(notices(1024), follows(0, 1024)), want: undecided},
		"two are left": {
			files: one(starts(4), notices(1024), follows(0, 1024)),
			want:  undecided,
			words: []string{"rank 2 on gpu1 and a peer on gpu0 disagree"},
		},
		"the same call can send so much": {
			files: one(starts(3), notices(1<<20), follows(0, 1<<20)),
			want:  undecided,
			words: []string{"NCCL_PROTO"},
		},
	}
	for _, reason := range []string{
		truncated,
		"NET/IB : req 0/1 tag 0 peer 10.0.0.100<5> collective mismatch error, local size 8 remote size 4",
		"Message truncated : received 8 bytes instead of 4",
		"Mismatched NCCL version detected : rank 0 version 22809 rank 2 version 22703",
		"Bootstrap Root : mismatch in rank count from procs 4 : 3",
	} {
		scenarios["repeated: "+reason] = scenario{
			files: one(starts(3), raises(2, ncclError("invalid usage", reason)), exits(2, 1)), want: undecided,
		}
		scenarios["warned: "+reason] = scenario{
			files: one(starts(3), warn(2, reason), raises(2, "RuntimeError: NCCL Error 5: invalid usage"), exits(2, 1)),
			want:  undecided,
			words: []string{reason},
		}
	}
	checkScenarios(t, scenarios)
}

func TestNCCLsReasonIsAskedForOnlyWhereItIsMissing(t *testing.T) {
	const reason = "Invalid rank requested : 9/4"
	for text, want := range map[string]bool{
		raises(2, ncclError("invalid usage", "")):                   true,
		raises(2, ncclError("invalid usage", reason)):               false,
		warn(2, "Cuda failure 1") + raises(2, ncclError("bad", "")): false,
	} {
		fix := judgeTexts(t, starts(4)+text+exits(2, 1)).Causes[0].Fix
		if strings.Contains(fix, "NCCL_DEBUG=WARN") != want {
			t.Errorf("the advice is %q for:\n%s", fix, text)
		}
	}
}
