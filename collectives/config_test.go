package collectives

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestConfigCheck(t *testing.T) {
	const old Version = 21806
	accepted := Config{MinCTAs: 4, ClusterSize: new(0), NonBlocking: true, NetName: "IB", SplitShare: true}
	if err := accepted.Check(old); err != nil {
		t.Errorf("%+v: %v", accepted, err)
	}

	for want, config := range map[string]Config{
		"maxCTAs is 2, and must be from 4":       {MinCTAs: 4, MaxCTAs: 2},
		"minCTAs is -1":                          {MinCTAs: -1},
		"maxCTAs is 4294967297":                  {MaxCTAs: 1<<32 + 1},
		"cgaClusterSize is 9":                    {ClusterSize: new(9)},
		"trafficClass needs NCCL 2.26 or later":  {TrafficClass: new(0)},
		"commName needs NCCL 2.27":               {Name: "x"},
		"nvlinkCentricSched needs NCCL 2.28":     {NVLinkCentric: new(false)},
		"init with several ids needs NCCL 2.23":  {IDs: 2},
		"graphStreamOrdering needs NCCL 2.30.5 ": {GraphStreamOrdering: new(true)},
	} {
		err := config.Check(old)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		_, isVersionError := errors.AsType[*VersionError](err)
		if strings.Contains(want, "needs NCCL") && !isVersionError {
			t.Errorf("%v is a %[1]T, want a *collectives.VersionError", err)
		}
	}
}
