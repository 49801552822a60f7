package joblog

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text) // It cannot fail.
	return encoded
}

func TestRecognize(t *testing.T) {
	text := strings.Repeat("\x1b[32m 45%|████▌ \r", 400)
	for head, want := range map[string]bool{
		text[:4096]:                          true,
		utf16(text)[:4096]:                   true,
		"":                                   false,
		"\x80\x02}q\x00(X\x07\x00\x00\x00ve": false,
		"\x1f\x8b\x08\x00\x91\xc3\xfe\x07":   false,
	} {
		if Recognize([]byte(head)) != want {
			t.Errorf("Recognize(%.20q) is %t", head, !want)
		}
	}
}

func TestProseAndScriptsAreNotAJobsLog(t *testing.T) {
	for _, text := range []string{
		"#!/bin/sh\nexport NCCL_DEBUG=INFO\nsrun torchrun train.py | grep -v 'NCCL INFO'\n",
		"import torch.distributed.elastic\ntry:\n    x = ranks[rank0]\nexcept torch.distributed.DistError: pass\n",
		"Look for NCCL WARN in the log, or for `srun: error` and CANCELLED AT.\n",
	} {
		if readText(t, "notes", text).IsOfAJob() {
			t.Errorf("this is taken for a job's log:\n%s", text)
		}
	}
	if !readText(t, "log", nccl(0, "NCCL INFO AllReduce: opCount 1")).IsOfAJob() {
		t.Error("a line of NCCL's is not taken for a job's")
	}
}

func TestTheFormOfAFileChangesNothing(t *testing.T) {
	replacing := func(old, by string) func(string) string {
		return func(text string) string { return strings.ReplaceAll(text, old, by) }
	}
	prefixing := func(prefix string) func(string) string {
		return func(text string) string { return prefixed(prefix, text) }
	}
	forms := map[string]func(string) string{
		"CRLF":             replacing("\n", "\r\n"),
		"UTF-16":           utf16,
		"no last line end": strings.TrimSpace,
		"colour":           replacing("ValueError:", "\x1b[1;35mValueError\x1b[0m:"),
		"a progress bar":   replacing("[rank2]: Trace", "\r 10%|# \r 20%|## [rank2]: Trace"),
		"a very long bar": replacing("[rank2]: Trace",
			strings.Repeat("\r 10%|#", maxLineBytes/3)+"[rank2]: Trace"),
		"srun --label":         prefixing("  0: "),
		"mpirun --tag-output":  prefixing("[1,0]<stderr>:"),
		"kubectl --timestamps": prefixing("2026-03-14T09:26:53.589793238Z "),
		"kubectl --prefix":     prefixing("[pod/node1/trainer] "),
		"a container runtime":  prefixing("2026-03-14T18:26:53.589793238+09:00 stderr F "),
	}
	text := recording(t, "torchrun-exception")
	want := judgeTexts(t, text)
	for name, form := range forms {
		if diff := cmp.Diff(want, judgeTexts(t, form(text))); diff != "" {
			t.Errorf("%s changes the account (-want +got):\n%s", name, diff)
		}
	}
}

// However the ranks' lines are mixed and torn, the one with an error of its own is named, and the rest only wait.
func TestInterleavingChangesNothing(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		size := rapid.IntRange(2, 6).Draw(rt, "size")
		culprit := rapid.IntRange(0, size-1).Draw(rt, "culprit")
		var streams [][]string
		var waiting []int
		for rank := range size {
			text := raises(rank, gpuFull)
			if rank != culprit {
				text = losesPeer(rank, hostOf(culprit))
				waiting = append(waiting, rank)
			}
			streams = append(streams, slices.Collect(strings.Lines(text)))
		}

		text := starts(size)
		for len(streams) > 0 {
			at := rapid.IntRange(0, len(streams)-1).Draw(rt, "stream")
			line := streams[at][0]
			if rapid.Bool().Draw(rt, "torn") {
				line = strings.TrimSuffix(line, "\n")
			}
			text += line
			streams[at] = streams[at][1:]
			streams = slices.DeleteFunc(streams, func(lines []string) bool { return len(lines) == 0 })
		}
		if diff := cmp.Diff(origin(OutOfMemory, culprit, waiting...), outcomeOf(judgeTexts(t, text))); diff != "" {
			rt.Fatalf("the outcome differs (-want +got):\n%s\nThe log is:\n%s", diff, text)
		}
	})
}

func TestRepeatsTakeNoMemory(t *testing.T) {
	log := readText(t, "log", strings.Repeat(warn(0, "Cuda failure 1 'invalid argument'")+timesOut(1), 500))
	if len(log.events) != 3 {
		t.Errorf("%d events were kept, want 3", len(log.events))
	}
}

func TestFilesPastTheLimitsAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sparse.log")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, MaxBytes+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(path); !errors.Is(err, errTooLarge) {
		t.Errorf("a file that is too large gave %v", err)
	}

	line := fmt.Sprintf("srun: error: gpu0: tasks 1-%d: Killed\n", maxPerLine)
	text := strings.Repeat(line, MaxEvents/maxPerLine+1)
	if _, err := read("log", strings.NewReader(text)); !errors.Is(err, errTooMany) {
		t.Errorf("a file of too many events gave %v", err)
	}
}

func TestEveryCueIsFound(t *testing.T) {
	for i, rule := range rules {
		for _, cue := range rule.cues {
			if found := cues().find([]byte("a " + cue)); bits.TrailingZeros32(found>>i) != 0 {
				t.Errorf("the cue %q is not found", cue)
			}
		}
	}
}

func FuzzJudge(f *testing.F) {
	for _, c := range recordings {
		f.Add(recording(f, c.name), "")
	}
	f.Add(starts(4)+each(0, 3, timesOut)+dumps(3, 40, 40), exits(0, -6))
	f.Add(starts(4)+retries(0, 2)+warn(2, "NET/IB : mlx5_3:1 Got async event : port error"), losesPeer(1, "gpu1"))
	f.Add(watchdogDies(3, eccError)+banner, raises(1, "KeyError: \x1b\x00"+strings.Repeat("é", 9000)))

	f.Fuzz(func(t *testing.T, first, second string) {
		a := judgeTexts(t, first, second)
		if a.Failed != (len(a.Causes) > 0) || a.Failed && a.Cancelled || a.Conclusive && !a.Failed {
			t.Errorf("the account contradicts itself: %+v", a)
		}
		for line := range strings.SplitSeq(wordsOf(a), "\n") {
			if len(line) > 2000 || !utf8.ValidString(line) || human.Line(line) != line {
				t.Errorf("this is not fit to print: %q", line)
			}
		}
		for _, cause := range a.Causes {
			victims := grouping.Without(cause.Waiting, cause.Ranks)
			if !slices.IsSorted(cause.Ranks) || len(victims) != len(cause.Waiting) {
				t.Errorf("the ranks %v and the waiting ranks %v are not sorted and apart", cause.Ranks, cause.Waiting)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for name, text := range map[string]string{
		"training": starts(8) + strings.Repeat(training, 500),
		"collectives": strings.Repeat(nccl(0, "NCCL INFO AllReduce: opCount 2f sendbuff 0x7f10 recvbuff 0x7f10 "+
			"count 1024 datatype 7 op 0 root 0 comm 0x55d0 [nranks=8] stream 0x55e0"), 100_000),
		"warnings":     strings.Repeat(each(0, 8, func(rank int) string { return retries(rank, 8) }), 10_000),
		"progress bar": starts(8) + strings.Repeat("\r 45%|████▌     | 450/1000 [01:02<01:15, 7.2it/s]", 200_000),
		"errors":       starts(4096) + each(0, 4096, func(rank int) string { return timesOut(rank) + exits(rank, -6) }),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				judgeTexts(b, text)
			}
		})
	}
}
