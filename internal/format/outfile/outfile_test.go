package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileIsWrittenWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Symlink(path, link)); err != nil {
		t.Fatal(err)
	}
	expect := func(after, want string) {
		t.Helper()
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("after %s the file has %d bytes, want %d", after, len(got), len(want))
		}
		if info, _ := os.Stat(path); info.Mode() != 0o600 {
			t.Errorf("after %s the mode is %v, want it kept", after, info.Mode())
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 2 {
			t.Errorf("after %s the folder holds %v, want only the file and the link", after, entries)
		}
	}
	longerThanTheBuffer := strings.Repeat("x", 1<<17)
	write := func(outcome error) error {
		return Write(link, func(out io.Writer) error {
			_, _ = io.WriteString(out, longerThanTheBuffer)
			return outcome
		})
	}

	if err := Probe(link); err != nil {
		t.Errorf("the probe failed: %v", err)
	}
	expect("a probe", "old")

	full := errors.New("no space")
	if err := write(full); !errors.Is(err, full) {
		t.Errorf("a failed write gave %v, want %v", err, full)
	}
	expect("a failed write", "old")

	if err := write(nil); err != nil {
		t.Errorf("the write failed: %v", err)
	}
	expect("a write", longerThanTheBuffer)
}

func TestProbeFindsAMissingFolder(t *testing.T) {
	if err := Probe(filepath.Join(t.TempDir(), "absent", "file")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v, want that it does not exist", err)
	}
}

func TestOnlyRegularFilesAreReplaced(t *testing.T) {
	for path, want := range map[string]bool{"/dev/null": true, "/dev/stdout": true, "outfile.go": false, "new": false} {
		if got := IsStream(path); got != want {
			t.Errorf("IsStream(%q) is %v, want %v", path, got, want)
		}
	}
}
