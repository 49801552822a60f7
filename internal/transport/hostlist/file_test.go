package hostlist

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	want := []string{"a1", "a2", "b"}
	for name, text := range map[string]string{
		"one a line":       "a1\na2\nb\n",
		"all on one line":  "a[1-2], b",
		"comments":         "# rack [1\n\na[1-2] # new\n#c\n  b#old\n",
		"Windows":          "\ufeffa[1-2]\r\n\r\nb\r\n",
		"carriage returns": "# rack 1\ra[1-2]\rb\r",
		"UTF-16":           "\xff\xfea\x001\x00,\x00a\x002\x00\n\x00b\x00",
		"mpirun's":         "a1 slots=8\na2\tslots = 8 max_slots=16\nb max-slots=4 # small\n",
	} {
		if got, err := ReadFile(write(t, text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestBadFilesAreRefusedWithTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"# none yet\n":                      "the list names no host",
		"a\r\n\r\nb[1-\r\n2]\r\n":           `line 3: "b[1-": a [ is not closed`,
		"a\nb\na slots=8\n":                 "line 3: host a is named twice",
		"a slots=many\n":                    `line 1: "slots=many": no host name has the character '='`,
		strings.Repeat("#", MaxFileBytes+1): "a file of hosts holds at most 16 MiB",
	} {
		path := write(t, text)
		if got, err := ReadFile(path); err == nil || err.Error() != path+": "+want {
			t.Errorf("%.40q gave %q, %v; want %q after the path", text, got, err, want)
		}
	}
	for _, path := range []string{filepath.Join(t.TempDir(), "missing"), t.TempDir(), "/dev/zero"} {
		if _, err := ReadFile(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s gave %v; want an error that names it", path, err)
		}
	}
}

func TestAPipeIsRead(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	fmt.Fprintln(writer, "a[1-2]")
	writer.Close()

	got, err := ReadFile(fmt.Sprint("/dev/fd/", reader.Fd()))
	if err != nil || !slices.Equal(got, []string{"a1", "a2"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
