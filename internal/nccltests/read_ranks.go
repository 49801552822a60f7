package nccltests

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// mostRanks is more than any job has. Figures that imply more are not believed.
const mostRanks = 1 << 20

// addRank adds a rank. ncclrun marks a shared GPU, and the host back end, in the device's name.
func (run *parsedRun) addRank(number, group int, host, deviceName string) {
	if strings.HasSuffix(deviceName, result.SharedSuffix) {
		run.SharedGPU = true
	}
	if deviceName == result.HostDeviceName {
		run.Backend = plan.Host
	}
	if group != 0 {
		run.split = true
	}
	device := result.Device{GPUName: deviceName}
	run.Ranks = append(run.Ranks, result.Rank{Rank: number, Group: group, Host: host, Device: device})
}

// addUnlistedRanks completes the ranks of a log whose list of devices was shortened or cut off,
// so that it does not pass for a smaller job. They are taken to have GPUs like the first that is listed.
func (run *parsedRun) addUnlistedRanks(collective string) {
	least, exact := impliedRanks(run.Results, collective)
	listed := run.Ranks
	if len(listed) == 0 && !exact {
		return
	}

	unlisted := result.Rank{Unlisted: true}
	if len(listed) > 0 {
		slices.SortFunc(listed, func(a, b result.Rank) int { return cmp.Compare(a.Rank, b.Rank) })
		least = max(least, listed[len(listed)-1].Rank+1)
		unlisted.GPUName = listed[0].GPUName
	}
	if least == len(listed) {
		return
	}

	run.Ranks = slices.Repeat([]result.Rank{unlisted}, least)
	for i := range run.Ranks {
		run.Ranks[i].Rank = i
	}
	for _, rank := range listed {
		run.Ranks[rank.Rank] = rank
	}
	if len(listed) > 0 {
		run.Note(fmt.Sprintf("the run had at least %d ranks, of which the file lists %d", least, len(listed)))
	}
}

// impliedRanks returns the fewest ranks that can have given the rows, and whether no more can have.
func impliedRanks(rows []result.Row, collective string) (least int, exact bool) {
	if len(rows) == 0 || collective == plan.AllToAllV.String() {
		return 0, false
	}
	if row := largestRow(rows); row.Count > 0 && row.Count < row.Bytes {
		chunk := row.Count * int64(typeSizes[row.Type])
		if chunk > 0 && row.Bytes > chunk && row.Bytes%chunk == 0 && row.Bytes/chunk <= mostRanks {
			return int(row.Bytes / chunk), true
		}
	}
	if collective != plan.AllReduce.String() {
		return 0, false
	}

	// The bus bandwidth of all_reduce is 2(n-1)/n times its other one.
	lowest, highest := busFactors(rows)
	ranksAt := func(factor float64) float64 { return 2 / (2 - factor) }
	if lowest >= 2 || ranksAt(lowest) > mostRanks {
		return 0, false
	}
	least = int(math.Ceil(ranksAt(lowest)))
	return least, highest < 2 && int(ranksAt(highest)) == least
}

// busFactors returns the range that the ratio of busbw to algbw lies in, given that both were rounded.
func busFactors(rows []result.Row) (lowest, highest float64) {
	row := slices.MaxFunc(rows, func(a, b result.Row) int { return cmp.Compare(a.AlgBW, b.AlgBW) })
	rounding := textResolution
	if widest := max(row.AlgBW, row.BusBW); widest >= 1000 {
		rounding = widest * 1e-4 // The columns are of six characters.
	}
	if row.AlgBW <= rounding {
		return 0, math.Inf(1)
	}
	return (row.BusBW - rounding) / (row.AlgBW + rounding), (row.BusBW + rounding) / (row.AlgBW - rounding)
}

// largestRow returns the row of the largest size, since the smallest may have been rounded down to nothing.
func largestRow(rows []result.Row) result.Row {
	return slices.MaxFunc(rows, func(a, b result.Row) int { return cmp.Compare(a.Bytes, b.Bytes) })
}
