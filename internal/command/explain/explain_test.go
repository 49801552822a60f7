package explain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// copyDumps copies a real job's pickles, which makes them look written long after their last operations.
func copyDumps(t *testing.T, job string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	testenv.Must(t, os.CopyFS(folder, os.DirFS(filepath.Join("../../format/flightrecorder/testdata", job, "pickle"))))
	return folder
}

func dumpOf(t *testing.T, folder string, rank int) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(folder, fmt.Sprint("*", rank)))
	if len(paths) != 1 {
		t.Fatalf("the dumps of rank %d are %v", rank, paths)
	}
	return paths[0]
}

func reportOn(t *testing.T, paths ...string) *result.Report {
	t.Helper()
	in, err := readInputs(paths)
	testenv.Must(t, err)
	o, err := judge(in, Options{Stall: 3 * time.Second})
	testenv.Must(t, err)
	report := new(result.Report)
	o.fill(report)
	return report
}

func wantCauses(t *testing.T, report *result.Report, want string) {
	t.Helper()
	var got []string
	for _, c := range report.Explain.Causes {
		got = append(got, fmt.Sprintf("%s %s %v%v inferred=%v waiting=%v",
			c.Severity, c.Kind, c.Ranks, c.RanOn, c.Inferred, c.Waiting))
	}
	if strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q; the notes are %q", got, want, report.Notes)
	}
}

func wantNote(t *testing.T, report *result.Report, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(report.Notes, "\n"), part) {
		t.Errorf("no note has %q: %q", part, report.Notes)
	}
}

func TestRealDumps(t *testing.T) {
	for job, want := range map[string]string{
		"healthy":      "",
		"hang":         "error never_joined [2][] inferred=false waiting=[0 1 3]",
		"mismatch":     "error mismatch [1][] inferred=false waiting=[0 2]",
		"second_group": "error never_joined [3][] inferred=false waiting=[0 1 2]",
		"timed_out":    "error never_joined [2][] inferred=false waiting=[0 1]",
	} {
		t.Run(job, func(t *testing.T) { wantCauses(t, reportOn(t, copyDumps(t, job)), want) })
	}
}

const inferredRank2 = "error never_joined [2][] inferred=true waiting=[0 1 3]"

func TestTheCulpritIsInferredIfItsDumpIsMissingCutOrAnotherJobs(t *testing.T) {
	for note, spoil := range map[string]func(path string) error{
		"no record of rank 2":      os.Remove,
		"1 file could not be read": func(path string) error { return os.Truncate(path, 500) },
		"empty or of another kind": func(path string) error { return os.Truncate(path, 0) },
		"must end in its rank":     func(path string) error { return os.Rename(path, path+" copy") },
		"an earlier job's": func(path string) error {
			return os.Rename(dumpOf(t, copyDumps(t, "healthy"), 2), path)
		},
	} {
		folder := copyDumps(t, "hang")
		testenv.Must(t, spoil(dumpOf(t, folder, 2)))
		report := reportOn(t, folder)
		wantCauses(t, report, inferredRank2)
		wantNote(t, report, note)
	}
}

func TestAMissingDumpAloneBlamesNoOne(t *testing.T) {
	folder := copyDumps(t, "healthy")
	testenv.Must(t, os.Remove(dumpOf(t, folder, 0)))
	wantCauses(t, reportOn(t, folder), "")
}

func TestPipesLinksAndRepeatsInAFolderChangeNothing(t *testing.T) {
	folder := copyDumps(t, "hang")
	testenv.Must(t, syscall.Mkfifo(filepath.Join(folder, "dump0.pipe"), 0o600))
	testenv.Must(t, os.Symlink(folder, filepath.Join(folder, "loop")))
	link := filepath.Join(t.TempDir(), "link")
	testenv.Must(t, os.Symlink(folder, link))

	report := reportOn(t, link, dumpOf(t, folder, 1), folder)
	wantCauses(t, report, "error never_joined [2][] inferred=false waiting=[0 1 3]")
	if got := report.Explain.Files["flight_recorder"]; got != 4 {
		t.Errorf("%d dumps were used, want 4", got)
	}
}

func TestInputsWithNothingToJudgeAreRefused(t *testing.T) {
	empty, cut := t.TempDir(), dumpOf(t, copyDumps(t, "hang"), 0)
	testenv.Must(t, os.Truncate(cut, 500))
	for path, want := range map[string]string{
		empty:           "found no dump",
		empty + "/typo": "no such file",
		cut:             "cut short",
	} {
		if _, err := readInputs([]string{path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

// logOf writes a made-up log in which four ranks start on two hosts, followed by some lines.
func logOf(t *testing.T, lines ...string) string { return logOfRanks(t, 4, lines...) }

func logOfRanks(t *testing.T, ranks int, lines ...string) string {
	t.Helper()
	var start []string
	for rank := range ranks {
		const line = "gpu%d:%d:%[2]d [%d] NCCL INFO ncclCommInitRankConfig comm 0x1 rank %d nranks %d " +
			"cudaDev %[3]d nvmlDev %[3]d busId 1000 commId 0xabc - Init COMPLETE"
		start = append(start, fmt.Sprintf(line, rank/2, 100+rank, rank%2, rank, ranks))
	}
	path := filepath.Join(t.TempDir(), "job.log")
	testenv.Must(t, os.WriteFile(path, []byte(strings.Join(slices.Concat(start, lines), "\n")+"\n"), 0o600))
	return path
}

func TestALogGivesADumpsRankItsHostAndBlamesOnlyHardware(t *testing.T) {
	report := reportOn(t, copyDumps(t, "hang"), logOf(t))
	wantCauses(t, report, "error never_joined [2][gpu1] inferred=false waiting=[0 1 3]")
	if got := report.Culprits(); len(got) > 0 {
		t.Errorf("a program's hang blames the hosts %v", got)
	}

	report = reportOn(t, copyDumps(t, "hang"), logOf(t,
		"[rank2]: Traceback (most recent call last):",
		"[rank2]: RuntimeError: CUDA error: uncorrectable ECC error encountered"))
	wantCauses(t, report, "error hardware [2][gpu1] inferred=false waiting=[0 1 3]")
	if got := report.NodesOf(report.Culprits()); !slices.Equal(got, []string{"gpu1"}) {
		t.Errorf("an ECC error blames the hosts %v, want gpu1", got)
	}
}

func TestAMismatchOutweighsTheCrashThatItCauses(t *testing.T) {
	report := reportOn(t, copyDumps(t, "mismatch"), logOfRanks(t, 3,
		"[rank0]: Traceback (most recent call last):",
		"[rank0]: RuntimeError: CUDA error: an illegal memory access was encountered"))
	wantCauses(t, report, "error mismatch [1][gpu0] inferred=false waiting=[0 2]")
}

func age(t *testing.T, by time.Duration, paths ...string) {
	t.Helper()
	for _, path := range paths {
		info, err := os.Stat(path)
		testenv.Must(t, err)
		testenv.Must(t, os.Chtimes(path, time.Time{}, info.ModTime().Add(-by)))
	}
}

func TestAnOldLogsErrorIsNotLaidOnTodaysHost(t *testing.T) {
	old := filepath.Join(t.TempDir(), "old.log")
	testenv.Must(t, os.WriteFile(old, []byte("[rank2]: Traceback (most recent call last):\n"+
		"[rank2]: RuntimeError: CUDA error: uncorrectable ECC error encountered\n"), 0o600))
	age(t, 24*time.Hour, old)
	report := reportOn(t, old, logOf(t))
	wantCauses(t, report, "")
	wantNote(t, report, "older than the latest log: old.log")
}

func TestDumpsThatTheLogOutlivedOnlyWarn(t *testing.T) {
	log := logOf(t, "srun: error: gpu0: task 1: Killed")
	age(t, -24*time.Hour, log)
	wantCauses(t, reportOn(t, copyDumps(t, "hang"), log), "error killed [][gpu0] inferred=false waiting=[]; "+
		"warning never_joined [2][gpu1] inferred=false waiting=[0 1 3]")
}

func TestDumpsOfASmallerJobThanTheLogsAreLeftOut(t *testing.T) {
	report := reportOn(t, copyDumps(t, "mismatch"), logOf(t))
	wantCauses(t, report, "")
	wantNote(t, report, "of a smaller job")
}

func TestAPassOnFewFilesIsInDoubt(t *testing.T) {
	folder := copyDumps(t, "hang")
	for _, rank := range []int{0, 1, 3} {
		testenv.Must(t, os.Truncate(dumpOf(t, folder, rank), 500))
	}
	wantCauses(t, reportOn(t, folder), "warning incomplete [][] inferred=false waiting=[]")
}

func TestAnNVLinkErrorAfterAnotherFailureBlamesNoHost(t *testing.T) {
	const watchdog = "[rank%d]:[E102 06:00:00.000000000 ProcessGroupNCCL.cpp:1896] [PG ID 0 PG GUID 0(default_pg) " +
		"Rank %[1]d] Process group watchdog thread terminated with exception: CUDA error: %s"
	nvlink := fmt.Sprintf(watchdog, 2, "uncorrectable NVLink error detected during the execution")
	for first, want := range map[string]int{
		"step 5":                            1,
		"srun: error: gpu0: task 0: Killed": 0,
		fmt.Sprintf(watchdog, 0, "an illegal memory access was encountered"): 0,
	} {
		if got := reportOn(t, logOf(t, first, nvlink)).Culprits(); len(got) != want {
			t.Errorf("after %q the hosts at fault are %v, want %d", first, got, want)
		}
	}
}
