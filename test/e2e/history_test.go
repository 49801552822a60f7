package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/nightly"
)

func mustSave(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// savedNights writes 14 nights of four hosts. From the 12th, a NIC of gpu0002 is 8% slower; on the last, gpu0003 fails.
func savedNights(t *testing.T) (dir string, night func(int) string) {
	t.Helper()
	dir = t.TempDir()
	mustSave(t, nightly.Fleet{Hosts: 4, GPUs: 2, Noise: 0.005, Brief: true, Effects: []nightly.Effect{
		nightly.Decline(11, 1, 0.08, nightly.Only(nightly.Site{Stage: result.StageRail, Host: 2, Index: 1})),
		nightly.Decline(13, 1, 0.5, nightly.Only(nightly.Site{Stage: result.StageMemory, Host: 3})),
	}}.Write(dir, 14))
	return dir, func(night int) string { return filepath.Join(dir, nightly.FileName(night)) }
}

func TestAHistoryNamesADecliningPart(t *testing.T) {
	hostOnly(t)
	dir, night := savedNights(t)
	const files = " --json r.json --exclude-file bad --healthy-file good --reasons-file why"

	o := run(t, 0, "ncclrun compare --history "+dir+" "+night(12)+files).exits(exitBadVerdict).blames(5).
		says(`gpu0002 is slower .* rail 1 \(NIC mlx5_1\) fell`, "it ran later",
			"FAILED: see gpu0002; held 4 of 4 hosts, 8 of 8 GPUs, 8 of 8 NICs to 12 earlier checks")
	wantText(o, "r.json", o.file("r.json"), `"shape": "step"`)
	wantEqual(o, "the hosts to exclude", o.file("bad"), "gpu0002\n")
	wantEqual(o, "the healthy hosts", o.file("good"), "gpu0000,gpu0001,gpu0003\n")
	wantText(o, "the reasons", o.file("why"), "gpu0002 ncclrun compare: declining_link")

	o = run(t, 0, "ncclrun compare "+dir+files).exits(exitBadVerdict)
	wantEqual(o, "the hosts to exclude, with the check's own", o.file("bad"), "gpu0002,gpu0003\n")
	o = run(t, 0, "ncclrun compare "+dir+" "+night(10)+files).exits(0).says("PASSED: held 4 of 4 hosts")
	wantEqual(o, "the hosts to exclude", o.file("bad"), "")
	run(t, 0, "ncclrun compare --tolerance 12% "+dir+" "+night(12)).exits(0)
}

func TestAHistoryPassesOnlyWhatItJudged(t *testing.T) {
	hostOnly(t)
	dir, night := savedNights(t)
	bad := filepath.Join(t.TempDir(), "bad")
	mustSave(t, os.WriteFile(bad, []byte("gpu0001\n"), 0o600))
	files := " --healthy-file good --exclude-file " + bad

	o := run(t, 0, "ncclrun compare --history "+dir+" "+night(3)+files).exits(exitBadVerdict).says("too little past")
	wantEqual(o, "the healthy hosts", o.file("good"), "")

	killed := nightly.Fleet{Hosts: 4, GPUs: 2}.Report(14)
	killed.Status = result.Interrupted
	mustSave(t, nightly.Save(night(14), killed))
	o = run(t, 0, "ncclrun compare "+dir+files).exits(exitBadVerdict).says("not held to its past: it was cut short")
	wantEqual(o, "the earlier hosts to exclude", read(t, bad), "gpu0001\n")

	mustSave(t, os.WriteFile(night(15), nil, 0o600))
	run(t, 0, "ncclrun compare "+dir).exitsNonZero().says("may be the latest run: it is empty")
	run(t, 0, "ncclrun compare "+t.TempDir()).exitsNonZero().says("has no run to compare")
	run(t, 0, "ncclrun compare --history "+night(1)+" "+night(2)).exitsNonZero().says("is not a folder")
	run(t, 0, "ncclrun compare --history= "+night(2)).exits(exitUsage).says("give a folder")
	run(t, 0, "ncclrun compare "+night(1)+" "+night(2)+files).exits(exitUsage).says("only a history names hosts")
	run(t, 0, "ncclrun compare "+dir+" --json "+night(1)).exits(exitUsage).says("which is an input")
}

func TestABenchmarkIsHeldToTheLatestSoundRunOfAFolder(t *testing.T) {
	hostOnly(t)
	dir := t.TempDir()
	line := "ncclrun compare " + dir + " --json " + filepath.Join(dir, "comparison.json") + widestTolerance
	run(t, 0, "ncclrun -b 1K -e 1K --json "+filepath.Join(dir, "first.json")).exits(0)
	run(t, 0, line).exits(exitBadVerdict).says("too little past")

	run(t, 0, "ncclrun -b 1 -e 1 --json "+filepath.Join(dir, "nothing.json")).exitsNonZero()
	run(t, 0, "ncclrun -b 1K -e 1K --json "+filepath.Join(dir, "last.json")).exits(0)
	run(t, 0, line).exits(0).says(`A: .*first.json`, `B: .*last.json`, "Left out nothing.json")
}
