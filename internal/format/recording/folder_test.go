package recording_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	rt "github.com/ncclrun/ncclrun/internal/testutil/recordertest"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func list(t *testing.T, folder string) []string {
	t.Helper()
	entries, err := os.ReadDir(folder)
	testenv.Must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// unshare gives a wrapper that starts a command in new namespaces.
func unshare(t *testing.T, flags ...string) []string {
	t.Helper()
	if exec.Command("unshare", append(flags, "true")...).Run() != nil {
		testenv.Missing(t, "the right to make namespaces")
	}
	return append([]string{"unshare"}, flags...)
}

// startWithOwnShm starts a rank with no folder set, and a /dev/shm of its own in which the shell has run prepare.
// There $folder is the default folder. It also returns the path by which the test reaches that.
func startWithOwnShm(t *testing.T, size, prepare string) (*rt.Process, string) {
	t.Helper()
	script := fmt.Sprintf(`mount -t tmpfs -o size=%s shm /dev/shm; cd /dev/shm; %s; exec "$@"`, size, prepare)
	rank := rt.Start(t, rt.Rank{
		Env:     []string{"folder=" + recording.DefaultFolder()},
		Wrapper: append(unshare(t, "--mount"), "sh", "-ec", script, "sh"),
	})
	rank.Play(rt.Open(0, 2, 0), rt.Complete(allReduce, ms), rt.Close(0), rt.Open(0, 2, 0))
	return rank, fmt.Sprintf("/proc/%d/root%s", rank.PID(), recording.DefaultFolder())
}

func wantOneWarning(t *testing.T, rank *rt.Process, phrase string) {
	t.Helper()
	if warnings := rank.Stderr(); strings.Count(warnings, "\n") != 1 || !strings.Contains(warnings, phrase) {
		t.Errorf("the recorder should warn once, with %q, and said %q", phrase, warnings)
	}
}

func wantMode(t *testing.T, path string, mode os.FileMode) {
	t.Helper()
	status, err := os.Stat(path)
	testenv.Must(t, err)
	want(t, "the mode of "+path, status.Mode().Perm(), mode)
}

func TestTheDefaultFolderIsPrivate(t *testing.T) {
	t.Parallel()
	rank, folder := startWithOwnShm(t, "64m", "umask 0")
	path := filepath.Join(folder, list(t, folder)[0])
	wantMode(t, folder, 0o700)
	wantMode(t, path, 0o600)
	want(t, "progress", progress(read(t, path)), "1 done 1ms")
	want(t, "standard error", rank.Stderr(), "")
}

func TestTheRecorderStandsAside(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, size, prepare, says string }{
		{"a link", "64m", "mkdir -m 700 other; ln -s other $folder", "Not a directory"},
		{"another user's folder", "64m", "mkdir -m 700 $folder; chown 54321 $folder", "not permitted"},
		{"a folder open to all", "64m", "mkdir -m 777 $folder", "not permitted"},
		{"a full disk", "64k", "true", "No space"},
		{"a disk that the job needs", "16m", "true", "No space"},
		{"a limit on files", "64m", "ulimit -f 16", "too large"},
		{"a read-only disk", "64m", "mkdir $folder; mount -o remount,ro /dev/shm", "Read-only"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rank, folder := startWithOwnShm(t, c.size, c.prepare)
			wantOneWarning(t, rank, c.says)
			want(t, "files", len(list(t, folder)), 0)
			rank.Exit()
		})
	}
}

func TestAChosenFolderIsMade(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "job", "12")
	wantMode(t, rt.Start(t, rt.Rank{Folder: folder}).Play(rt.Open(0, 2, 0)).Path(), 0o600)
	wantMode(t, folder, 0o700)
}

func TestAWrongSettingGivesWayToTheUsualOne(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"OPERATIONS=63", "OPERATIONS=1048577", "OPERATIONS=8k", "GPU_TIMES=off"} {
		rank := start(t, 0, "NCCLRUN_RECORDER_"+setting).Play(rt.Repeat(100, rt.Complete(allReduce, ms)))
		name, _, _ := strings.Cut(setting, "=")
		wantOneWarning(t, rank, name+" is not a whole number")
		r := read(t, rank.Path())
		want(t, setting+": operations", len(r.Operations), 100)
		want(t, setting+": launches only", r.LaunchesOnly, false)
	}
}

func TestOnlyTheNewestRecordingsOfEndedProcessesStay(t *testing.T) {
	t.Parallel()
	running := start(t, 0)
	folder := filepath.Dir(running.Path())
	staying := []string{"host_notes.txt", filepath.Base(running.Path())}
	names := slices.Clone(staying)
	for i := range 70 {
		names = append(names, fmt.Sprintf("host_0_%d.ncclrec", i))
	}
	for age, name := range names {
		path := filepath.Join(folder, name)
		if path != running.Path() {
			testenv.Must(t, os.WriteFile(path, nil, 0o600))
		}
		testenv.Must(t, os.Chtimes(path, time.Time{}, time.Unix(int64(age), 0)))
	}

	restarted := rt.Start(t, rt.Rank{Folder: folder}).Play(rt.Open(0, 2, 0))
	staying = slices.Concat(staying, names[len(names)-64:], []string{filepath.Base(restarted.Path())})
	slices.Sort(staying)
	want(t, "files", list(t, folder), staying)
}

func TestEndedRecordingsTakeAQuarterOfASmallDisk(t *testing.T) {
	t.Parallel()
	const earlierPods = `mkdir -m 700 $folder
		for i in 1 2 3 4; do truncate -s 7M $folder/pod$i.ncclrec; touch -d @$i $folder/pod$i.ncclrec; done`
	_, folder := startWithOwnShm(t, "64m", earlierPods)
	want(t, "the earlier pods' files", list(t, folder)[1:], []string{"pod3.ncclrec", "pod4.ncclrec"})
}
