package nccl

import (
	"bytes"
	"encoding/binary"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

var everyRequirement = Requirements{
	Multimem: true, GIN: true, LSABarriers: 1, Barriers: 2, RailBarriers: 3, GINSignals: 5, GINCounters: 6, WorldGINBarriers: 7,
}

func TestRequirementsAreLaidOutAsEachReleasesHeadersDo(t *testing.T) {
	cuda, _ := filepath.Glob(filepath.Join(testenv.Tool(t, "cuda"), "targets/*/include"))
	for name, version := range map[string]Version{"nccl-2.29.2": 22902, "nccl-2.30.7": 23007, "cuda": 23203} {
		t.Run(name, func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "device")
			compile := exec.Command("c++", "-std=c++17", "-I", testenv.Tool(t, name)+"/include", "-I", cuda[0], "-o", program, "testdata/device.cc")
			if out, err := compile.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			want, err := exec.Command(program).Output()
			if got := everyRequirement.encode(version); err != nil || !bytes.Equal(got, want) {
				t.Errorf("got  %x\nwant %x (%v)", got, want, err)
			}
		})
	}
}

func TestRequirementsOf228HaveNoHeader(t *testing.T) {
	const multimem = 16 // after two pointers
	for version, lsaBarriers := range map[Version]int{22803: 20, 22809: 24} {
		got := everyRequirement.encode(version)
		if !bytes.Equal(got[:multimem+1], append(make([]byte, multimem), 1)) || binary.NativeEndian.Uint32(got[lsaBarriers:]) != 1 {
			t.Errorf("%s: %x", version, got)
		}
	}
}
