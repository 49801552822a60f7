package measure

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"testing"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/format/prometheus"
	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/format/table"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// recordedTeam answers AllGather with bytes that were made beforehand.
type recordedTeam struct {
	exchange.Team
	gathered [][]byte
}

func (t recordedTeam) AllGather(context.Context, []byte) ([][]byte, error) { return t.gathered, nil }

// BenchmarkRankZero is rank 0's own work in a check of made-up hosts with 8 GPUs each, of which one in a hundred is slow:
// reading what was gathered, planning and judging, and writing every output.
func BenchmarkRankZero(b *testing.B) {
	hostOf := func(process int) hosthash.Host {
		return hosthash.Host{Name: fmt.Sprint("node", process/8), BootID: fmt.Sprint(process / 8)}
	}
	measure := func(round []judge.Trial) ([]judge.Outcome, error) {
		outcomes := make([]judge.Outcome, len(round))
		for i, trial := range round {
			outcomes[i] = judge.Outcome{Bandwidth: 40, LatencyUS: 10}
			if trial.Stage == result.StageRail && (trial.Ranks[0]/8%100 == 7 || trial.Ranks[1]/8%100 == 7) {
				outcomes[i].Bandwidth = 20
			}
		}
		return outcomes, nil
	}
	for _, size := range []int{1000, 10_000, 100_000} {
		gathered := make([][]byte, size)
		for rank := range gathered {
			device := result.Device{GPUIndex: rank % 8, GPUUUID: fmt.Sprintf("GPU-%036d", rank), GPUName: "NVIDIA H100 80GB HBM3", PCIAddress: "0000:1b:00.0"}
			gathered[rank], _ = json.Marshal(process{rank % 8, rank, []result.Device{device}})
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				session, out := &Session{}, table.Table{Out: io.Discard}
				processes, err := exchange.AllGather(b.Context(), recordedTeam{gathered: gathered}, process{})
				session.setRanks(processes, hostOf)
				report := &result.Report{Ranks: session.Ranks, Settings: &result.Settings{}}
				out.Begin(report, 0)
				err = cmp.Or(err, judge.Run(session.Ranks, judge.Options{Tolerance: 0.15, GPUs: true}, measure, func(v *judge.Verdict) {
					report.Check, report.Findings = &result.Check{Stages: v.Stages}, v.Findings()
				}))
				err = cmp.Or(err, out.Conclude(report), records.JSON(io.Discard, report), records.CSV(io.Discard, report), prometheus.Write(io.Discard, report))
				if err != nil || len(report.Culprits()) != (size/8+92)/100 {
					b.Fatal(err, len(report.Culprits()))
				}
			}
		})
	}
}
