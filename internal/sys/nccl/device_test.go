package nccl

import (
	"bytes"
	"encoding/binary"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// everyRequirement is what testdata/device.cc asks for too.
var everyRequirement = Requirements{
	Multimem:         true,
	GIN:              true,
	LSABarriers:      1,
	Barriers:         2,
	RailBarriers:     3,
	GINSignals:       5,
	GINCounters:      6,
	WorldGINBarriers: 7,
}

func TestRequirementsAreLaidOutAsEachReleasesHeadersDo(t *testing.T) {
	for name, version := range map[string]Version{"nccl-2.29.2": 22902, "nccl-2.30.7": 23007, "cuda": 23203} {
		t.Run(name, func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "device")
			include := testenv.Tool(t, name) + "/include"
			run(t, "c++", "-std=c++17", "-I", include, "-I", cudaHeaders(t), "-o", program, "testdata/device.cc")
			want, err := exec.Command(program).Output()
			if err != nil {
				t.Fatal(err)
			}

			if got := everyRequirement.encode(version); !bytes.Equal(got, want) {
				t.Errorf("got  %x\nwant %x", got, want)
			}
		})
	}
}

func TestRequirementsOf228HaveNoHeader(t *testing.T) {
	twoNullPointersAndMultimem := append(make([]byte, 16), 1)
	for version, lsaBarriersOffset := range map[Version]int{22803: 20, 22809: 24} {
		got := everyRequirement.encode(version)
		if !bytes.HasPrefix(got, twoNullPointersAndMultimem) {
			t.Errorf("%s: got %x, want it to start with %x", version, got, twoNullPointersAndMultimem)
		}
		if barriers := binary.NativeEndian.Uint32(got[lsaBarriersOffset:]); barriers != 1 {
			t.Errorf("%s: %d LSA barriers at offset %d, want 1", version, barriers, lsaBarriersOffset)
		}
	}
}
