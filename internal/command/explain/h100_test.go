package explain

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/table"
	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// unpack gives a folder with a real job's files, each with the time at which the job wrote it.
func unpack(t *testing.T, job string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	packed := os.DirFS(filepath.Join("testdata/h100", job))
	testenv.Must(t, fs.WalkDir(packed, ".", func(name string, entry fs.DirEntry, err error) error {
		testenv.Must(t, err)
		path := filepath.Join(folder, strings.TrimSuffix(name, ".gz"))
		if entry.IsDir() {
			return os.MkdirAll(path, 0o700)
		}
		compressed, err := fs.ReadFile(packed, name)
		testenv.Must(t, err)
		reader, err := gzip.NewReader(bytes.NewReader(compressed))
		testenv.Must(t, err)
		data, err := io.ReadAll(reader)
		testenv.Must(t, err)
		testenv.Must(t, os.WriteFile(path, data, 0o600))
		return os.Chtimes(path, time.Time{}, reader.ModTime)
	}))
	return folder
}

// finding is the one cause that some files must give, and parts of what is printed of it.
type finding struct {
	cause string
	words []string
}

func ofRank1(kind string, words ...string) finding { return finding{"error " + kind + " [1]", words} }

// h100Jobs has what each kind of file gives alone, and under "." what all give together.
var h100Jobs = map[string]struct {
	victims []int
	// torchfrtrace are the ranks that PyTorch's own tool named in the dumps.
	torchfrtrace []int
	findings     map[string]finding
}{
	"hang": {[]int{0, 2}, []int{1}, map[string]finding{
		"rec":     ofRank1("never_joined", "rank 1 on vm never joined all_reduce 35"),
		"dumps":   ofRank1("never_joined", "train_step at train.py:87"),
		"job.log": ofRank1("never_joined", "Rank 1 had not launched that far"),
		".":       ofRank1("never_joined", "rank 1 on vm never joined all_reduce 35 of group 0", "train.py:87"),
	}},
	"group-hang": {[]int{0, 2, 3}, []int{1, 3}, map[string]finding{
		"rec": ofRank1("never_joined", "never joined all_reduce 11", "Rank 3 launched",
			"ranks 0, 2 waited for ranks 1, 3 in all_reduce 37"),
		"dumps": ofRank1("never_joined", "never joined all_reduce 11 of group 1 (pair)", "Rank 3 launched",
			"ranks 0, 2 waited for ranks 1, 3 in all_reduce 37 of group 0", "train_step at train.py:87"),
		"job.log": ofRank1("never_joined", "Rank 1 had not launched that far",
			"Rank 3 waited in all_reduce 11 of group 1 (pair)"),
		".": ofRank1("never_joined", "rank 1 on vm never joined all_reduce 11 of group 1 (pair)", "In turn"),
	}},
	"tree-hang": {[]int{0, 2, 3}, []int{1, 3}, map[string]finding{
		"rec":     ofRank1("never_joined", "never joined all_reduce 11", "Rank 3 launched"),
		"dumps":   ofRank1("never_joined", "never joined all_reduce 11 of group 1 (pair)"),
		"job.log": ofRank1("never_joined", "Rank 1 had not launched that far"),
		".":       ofRank1("never_joined", "rank 1 on vm never joined all_reduce 11 of group 1 (pair)"),
	}},
	"pipe-hang": {[]int{0, 2, 3}, []int{1}, map[string]finding{
		"rec":   ofRank1("unmatched", "never answered a receive by rank 0"),
		"dumps": ofRank1("unmatched", "rank 2 waited for rank 0 in reduce_scatter 33", "pipeline.py:47"),
		"job.log": ofRank1("never_joined", "Ranks 0, 2-3 waited in all_reduce 11 of the default group",
			"Rank 0 waited in batch 22 of group 1 (pipeline)"),
		".": ofRank1("unmatched", "rank 1 on vm never answered a receive by rank 0 in group 1 (pipeline)"),
	}},
	"mismatch": {[]int{0, 2}, []int{1}, map[string]finding{
		"rec":     ofRank1("mismatch", "Rank 1 launched all_reduce of 4 MiB"),
		"dumps":   ofRank1("mismatch", "Rank 1 launched all_reduce of 4 MiB", "train.py:87"),
		"job.log": ofRank1("mismatch", "rank 1 (inferred)", "message truncated"),
		".":       ofRank1("mismatch", "rank 1 on vm launched another size", "message truncated"),
	}},
	// No rank lived to write a dump.
	"kill": {[]int{0, 2, 3}, nil, map[string]finding{
		"rec":     ofRank1("ended", "rank 1 on vm died first", "which it never did"),
		"job.log": ofRank1("killed", "SIGKILL"),
		".":       ofRank1("killed", "SIGKILL", "started by rank 1 on vm"),
	}},
}

var defaults = Options{Stall: 10 * time.Second}

func TestRealJobsOnAnH100(t *testing.T) {
	for name, job := range h100Jobs {
		folder := unpack(t, name)
		for files, want := range job.findings {
			t.Run(name+"/"+files, func(t *testing.T) {
				in, err := readInputs([]string{filepath.Join(folder, files)})
				testenv.Must(t, err)
				o, err := judge(in, defaults)
				testenv.Must(t, err)
				screen := screenOf(t, o)

				causes := o.explanation.Causes
				if outlineOf(causes) != want.cause {
					t.Fatalf("want only %s, got:\n%s", want.cause, screen)
				}
				cause := causes[0]
				if len(cause.Ranks) > 0 && !slices.Equal(cause.Waiting, job.victims) || len(cause.Parts) > 0 {
					t.Errorf("want the ranks %v to have waited, and no host at fault:\n%s", job.victims, screen)
				}
				unexplained := othersAmong(cause.Ranks, othersAmong(cause.Waiting, job.torchfrtrace))
				if len(unexplained) > 0 {
					t.Errorf("torchfrtrace named the ranks %v, which are neither culprits nor victims", unexplained)
				}
				for _, words := range want.words {
					if !strings.Contains(strings.Join(strings.Fields(screen), " "), words) {
						t.Errorf("it does not say %q:\n%s", words, screen)
					}
				}
			})
		}
	}
}

// A checkpoint or a data loader may only outlast the timeout. The culprit then launches what the others gave up.
func TestARealCulpritThatComesBackTooLateIsStillNamed(t *testing.T) {
	for _, name := range []string{"hang", "group-hang", "tree-hang"} {
		folder := unpack(t, name)
		for _, delay := range []time.Duration{-2 * time.Second, -time.Second / 10, 2 * time.Second, time.Minute} {
			in, err := readInputs([]string{filepath.Join(folder, "rec")})
			testenv.Must(t, err)
			slices.SortFunc(in.recordings, func(a, b *activity.Record) int { return a.Rank - b.Rank })
			culprit, victim := in.recordings[1], in.recordings[len(in.recordings)-1]
			late := victim.Operations[len(culprit.Operations)]
			late.State = activity.Started
			late.Finished = 0
			late.Queued = culprit.Seen + int64(delay)
			culprit.Operations = append(culprit.Operations, late)
			culprit.Seen = late.Queued + int64(delay.Abs())

			o, err := judge(in, defaults)
			testenv.Must(t, err)
			if outlineOf(o.explanation.Causes) != "error never_joined [1]" {
				t.Errorf("%s, %v late:\n%s", name, delay, screenOf(t, o))
			}
		}
	}
}

// Under MPS the ranks' kernels run side by side, so those jobs are also judged as if each rank had its own GPU.
func TestTheLateRankOfARealJobIsNamedAndNoOther(t *testing.T) {
	ways := map[string]func(*activity.Record){
		"as recorded": func(*activity.Record) {},
		"on own GPUs": func(r *activity.Record) { r.GPU = "" },
		"on own hosts": func(r *activity.Record) {
			r.GPU = ""
			r.Host = fmt.Sprint("node", r.Rank)
		},
	}
	const late = "error straggler [1]"
	for name, want := range map[string]string{
		"late": late, "late-3": late, "healthy": "", "mps-tree-late": late, "mps-tree-healthy": "",
	} {
		folder := unpack(t, name)
		for way, change := range ways {
			if way != "as recorded" && !strings.HasPrefix(name, "mps") {
				continue
			}
			in, err := readInputs([]string{folder})
			testenv.Must(t, err)
			for _, r := range in.recordings {
				change(r)
			}
			o, err := judge(in, defaults)
			testenv.Must(t, err)
			screen := screenOf(t, o)
			if outlineOf(o.explanation.Causes) != want || strings.Contains(screen, "No straggler was looked for") {
				t.Errorf("%s, %s: want %q, got:\n%s", name, way, want, screen)
			}
		}
	}
}

func outlineOf(causes []result.Cause) string {
	var parts []string
	for _, c := range causes {
		parts = append(parts, fmt.Sprintf("%s %s %v", c.Severity, c.Kind, c.Ranks))
	}
	return strings.Join(parts, "; ")
}

// screenOf prints an outcome, which must fit one screen.
func screenOf(t *testing.T, o *outcome) string {
	t.Helper()
	report := &result.Report{Status: result.OK}
	o.fill(report)
	var screen strings.Builder
	testenv.Must(t, (&table.Table{Out: &screen}).Explanation(report))
	if lines := strings.Count(screen.String(), "\n"); lines > 40 {
		t.Errorf("the answer has %d lines:\n%s", lines, &screen)
	}
	return screen.String()
}

// asOf gives a recording as a watch would have read it at some time. Its communicators close only as it ends.
func asOf(whole *activity.Record, now int64) *activity.Record {
	if now >= whole.Seen {
		return whole
	}
	r := *whole
	r.Life, r.Seen = activity.Running, now
	r.Groups, r.Operations = slices.Clone(r.Groups), nil
	for i := range r.Groups {
		r.Groups[i].Closed, r.Groups[i].Launched = false, 0
	}
	for _, o := range whole.Operations {
		if o.Queued > now {
			break
		}
		if o.Finished > now || o.State == activity.Failed {
			o.State, o.Finished, o.Duration = activity.Started, 0, 0
		}
		if !o.IsPointToPoint() {
			r.Groups[o.Group].Launched = o.Sequence
		}
		r.Operations = append(r.Operations, o)
	}
	return &r
}

func TestAWatchTellsARealHangOnceThroughItsVictimsAborts(t *testing.T) {
	for _, name := range []string{"hang", "group-hang", "tree-hang", "pipe-hang"} {
		in, err := readInputs([]string{filepath.Join(unpack(t, name), "rec")})
		testenv.Must(t, err)

		const interval = int64(100 * time.Millisecond)
		var found faults
		var told []string
		for now := in.recordings[0].Began; now < lastSeen(in.recordings)+interval; now += interval {
			var records []*activity.Record
			for _, r := range in.recordings {
				records = append(records, asOf(r, now))
			}
			o, err := judgeChosen(new(inputs), records, nil, defaults)
			testenv.Must(t, err)
			causes := o.explanation.Causes
			if len(told) > 0 && (len(causes) != 1 || causes[0].Summary != told[0]) {
				t.Fatalf("%s: after %q, a look gave %+v", name, told, causes)
			}
			fresh, _ := found.update(causes, records, time.Time{})
			for _, cause := range fresh {
				told = append(told, cause.Summary)
			}
		}
		if len(told) != 1 || !strings.HasPrefix(told[0], "rank 1 on vm never") || len(found.past) > 0 {
			t.Errorf("%s: the watch told %q, and noted %q", name, told, found.past)
		}
	}
}
