package e2e

import (
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/nightly"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

func TestReportDrawsAFolderOfNights(t *testing.T) {
	hostOnly(t)
	dir := t.TempDir()
	testenv.WriteFile(t, filepath.Join(dir, "notes.txt"), "rack 4 was moved", 0o644)
	empty := run(t, 0, "ncclrun report "+dir).exits(exitError).says("holds no saved run").says("notes.txt")
	wantEqual(empty, "whether report.html was written", fileExists(empty.path("report.html")), false)

	if err := (nightly.Fleet{Hosts: 2, GPUs: 1, Brief: true}).Write(dir, 3); err != nil {
		t.Fatal(err)
	}
	drawn := run(t, 0, "ncclrun report "+dir).exits(0).says("3 runs")
	wantText(drawn, "report.html", drawn.file("report.html"), "Hosts by night")

	run(t, 0, "ncclrun report "+dir+" -o "+filepath.Join(dir, nightly.FileName(0))).exits(exitUsage).says("is an input")
}
