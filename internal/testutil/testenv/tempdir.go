package testenv

import (
	"os"
	"testing"
)

// OwnTempDir gives a setting of TMPDIR for one command. Open MPI's launchers race to make and remove one folder in a
// TMPDIR that they share, and need a path that is short enough to hold sockets.
func OwnTempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "e2e") //nolint:usetesting // the path of t.TempDir is too long
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return "TMPDIR=" + dir
}
