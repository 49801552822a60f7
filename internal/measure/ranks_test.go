package measure

import (
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestHostsOfOneShortNameGetANameEach(t *testing.T) {
	hosts := []hosthash.Host{
		{Name: "a.x", BootID: "1"},
		{Name: "a.y", BootID: "2"},
		{Name: "a.x", BootID: "1"},
		{Name: "b.x", BootID: "3"},
		{Name: "c", BootID: "4"},
		{Name: "c", BootID: "5"},
	}
	var report result.Report
	for process, host := range hosts {
		report.Ranks = append(report.Ranks, result.Rank{Process: process, Host: host.ShortName()})
	}

	makeHostNamesUnique(report.Ranks, func(process int) hosthash.Host { return hosts[process] })
	if got, want := report.Hosts(), []string{"a.x", "a.y", "b", "c", "c-2"}; !slices.Equal(got, want) {
		t.Errorf("the hosts are %v, want %v", got, want)
	}
}
