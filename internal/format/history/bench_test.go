package history_test

import (
	"testing"

	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/testutil/nightly"
)

func BenchmarkMonthOf128Hosts(b *testing.B) {
	dir := b.TempDir()
	if err := (nightly.Fleet{Hosts: 128, GPUs: 8, Noise: 0.03}).Write(dir, 30); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		h, err := history.Read(dir)
		if err != nil {
			b.Fatal(err)
		}
		if judged := history.Judge(h, h.LatestCheck(), history.Options{}); judged.Coverage.Hosts.Tested != 128 {
			b.Fatal(judged.Summary())
		}
	}
}
