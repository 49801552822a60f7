package benchmark

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// splitRun has a group of each size, on a host of its own, whose largest size takes timeUS.
func splitRun(sizes []int, timeUS func(group int, inPlace bool) float64) *result.Report {
	report := &result.Report{}
	for group, size := range sizes {
		for range size {
			rank := result.Rank{Rank: len(report.Ranks), Group: group, Host: fmt.Sprint("node", group)}
			report.Ranks = append(report.Ranks, rank)
		}
		for _, inPlace := range []bool{false, true} {
			small := result.Row{Collective: "all_reduce", Group: group, InPlace: inPlace, Bytes: 8, TimeUS: 10}
			large := small
			large.Bytes = 1 << 30
			large.TimeUS = timeUS(group, inPlace)
			report.Results = append(report.Results, small, large)
		}
	}
	return report
}

func slowHosts(report *result.Report) (hosts []string) {
	warnOfSlowGroups(report)
	for _, finding := range report.Findings {
		hosts = append(hosts, finding.Hosts...)
	}
	return hosts
}

func TestASlowGroupAloneIsNamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		groups := rapid.IntRange(2, 16).Draw(t, "groups")
		slow := rapid.IntRange(0, groups-1).Draw(t, "slow")
		report := splitRun(slices.Repeat([]int{2}, groups), func(group int, _ bool) float64 {
			us := rapid.Float64Range(900, 1100).Draw(t, "time")
			if group == slow {
				us *= 2.5
			}
			return us
		})
		if got, want := slowHosts(report), []string{fmt.Sprint("node", slow)}; !slices.Equal(got, want) {
			t.Errorf("%v are named, want %v", got, want)
		}
		if report.HasErrors() {
			t.Errorf("got %+v, want only a warning", report.Findings)
		}
	})
}

func TestAGroupIsNotNamedForItsSizeOrForOneTiming(t *testing.T) {
	larger := splitRun([]int{2, 2, 8}, func(group int, _ bool) float64 { return []float64{1, 1, 3}[group] })
	disturbed := splitRun([]int{2, 2, 2}, func(group int, inPlace bool) float64 {
		if group == 1 && inPlace {
			return 9
		}
		return 1
	})
	for name, report := range map[string]*result.Report{"a larger group": larger, "one slow timing": disturbed} {
		if hosts := slowHosts(report); hosts != nil {
			t.Errorf("with %s, %v are named", name, hosts)
		}
	}
}
