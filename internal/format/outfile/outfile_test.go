package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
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

func TestPathsThatLeadToOneFileCollide(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(
		os.MkdirAll("deep/folder", 0o755), os.WriteFile("old", nil, 0o644), os.Link("old", "hard"),
		os.Symlink("new", "link"), os.Symlink("../link", "deep/chain"), os.Symlink("deep/folder", "shortcut"),
	)
	if err != nil {
		t.Fatal(err)
	}
	for paths, want := range map[[2]string]bool{
		{"new", "./new"}:                    true,
		{"new", "link"}:                     true,
		{"deep/chain", "new"}:               true,
		{"old", "hard"}:                     true,
		{"shortcut/new", "deep/folder/new"}: true,
		{"shortcut/../new", "deep/new"}:     true,
		{"new", "deep/new"}:                 false,
		{"old", "new"}:                      false,
		{"/dev/stdout", "/dev/stderr"}:      false,
	} {
		if got := Collide(paths[0], paths[1]); got != want {
			t.Errorf("Collide of %q is %v, want %v", paths, got, want)
		}
	}

	if err := Write("deep/chain", func(io.Writer) error { return nil }); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat("new"); err != nil {
		t.Errorf("a write through links did not make their target: %v", err)
	}
}

func TestAWriteThatIsCutOffLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	nameless, err := os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
	want := 1 // That is the draft, on a file system where every file has a name.
	if err == nil {
		nameless.Close()
		want = 0
	}
	err = Write(filepath.Join(dir, "file"), func(io.Writer) error {
		entries, err := os.ReadDir(dir)
		if len(entries) != want {
			t.Errorf("during the write the folder holds %v, want %d files", entries, want)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestProbeFindsANameThatIsTooLong(t *testing.T) {
	if err := Probe(filepath.Join(t.TempDir(), strings.Repeat("x", 300))); err == nil {
		t.Error("the probe passed")
	}
}
