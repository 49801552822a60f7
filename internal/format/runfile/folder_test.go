package runfile_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/nightly"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func visitAll(paths ...string) (files []runfile.File, skipped []runfile.Skipped) {
	whole := func(file runfile.File) runfile.File { return file }
	skipped = runfile.Visit(paths, whole, func(file runfile.File) { files = append(files, file) })
	return files, skipped
}

func TestAFolderGivesItsRunsInOrderAndNamesTheRest(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, err := range []error{
		nightly.Fleet{Hosts: 2, GPUs: 2}.Write(dir, 9),
		os.WriteFile(in("cut.json"), []byte(`{"schema": 1, "command": "check", "ranks": [`), 0o600),
		os.WriteFile(in("empty"), nil, 0o600),
		os.WriteFile(in("a.csv"), nil, 0o600),
		os.WriteFile(in("b.prom"), nil, 0o600),
		os.WriteFile(in(".partial"), nil, 0o600),
		os.Mkdir(in("old"), 0o700),
		os.Symlink("nowhere", in("latest")),
		syscall.Mkfifo(in("pipe"), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}

	folder, err := runfile.ListFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	files, unread := visitAll(folder.Paths...)
	if len(files) != 9 {
		t.Fatalf("got %d files, want 9", len(files))
	}
	for night, file := range files {
		if file.Name != in(nightly.FileName(night)) {
			t.Errorf("file %d is %s", night, file.Name)
		}
	}

	notes := strings.Join(runfile.DescribeSkipped(slices.Concat(folder.Skipped, unread)), "\n")
	for _, want := range []string{
		".partial: it is hidden", "a.csv, b.prom: it is not a saved run", "latest: no such file", "old: it is a folder",
		"pipe: it is not a plain file", "cut.json: its JSON is cut short", "empty: it is empty",
	} {
		if !strings.Contains(notes, "Left out "+want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
	for _, name := range []string{"pipe", "empty", "missing"} {
		if _, err := runfile.ListFolder(in(name)); err == nil {
			t.Errorf("%s was taken for a folder", name)
		}
	}
}

func TestVisitReadsWhatLoadDoesButForSamples(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(t), "test", "contract", "testdata", "*", "*.json"))
	simulated := filepath.Join(t.TempDir(), "check.json")
	if err := nightly.Save(simulated, nightly.Fleet{Hosts: 2, GPUs: 2, Noise: 0.03}.Report(0)); err != nil {
		t.Fatal(err)
	}

	for _, path := range append(paths, simulated) {
		want, err := runfile.Load(path)
		got, _ := visitAll(path)
		if err != nil || len(got) != 1 {
			t.Fatalf("%s: Load gave %v, and Visit %d files", path, err, len(got))
		}
		samples := cmp.Options{
			cmpopts.IgnoreFields(result.Score{}, "Samples"), cmpopts.IgnoreFields(result.GPUScore{}, "Samples"),
		}
		if diff := cmp.Diff(want.Runs, got[0].Runs, samples); diff != "" {
			t.Errorf("%s (-Load +Visit):\n%s", path, diff)
		}
		check := got[0].Runs[0].Check
		if filepath.Base(path) == "check.json" && check.Stages[0].Scores[0].Samples != nil {
			t.Errorf("%s was read the slow way", path)
		}
	}
}
