// Package nccltests holds all that makes ncclrun a drop-in replacement for NVIDIA's nccl-tests.
//
// It has three parts:
//   - Input: the names of the programs, their options (Parse) and their variables (ReadVariables).
//   - Output: Writer prints the text and writes the JSON, in layouts that scripts match byte for byte.
//   - Saved runs: ParseText and ParseJSON read both layouts back, whichever program wrote them.
package nccltests

import (
	"path/filepath"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// DefaultBytes is the size that nccl-tests runs when given none.
const DefaultBytes = 32 << 20

// Program returns the name of the nccl-tests program that runs a collective.
func Program(c plan.Collective) string { return c.String() + "_perf" }

// CollectiveOf returns the collective that the program at path stands for, if it has one of nccl-tests' names.
// A build of nccl-tests may add any suffix to them; _mpi is the usual one.
func CollectiveOf(path string) (plan.Collective, bool) {
	for _, c := range plan.Standard() {
		if strings.HasPrefix(filepath.Base(path), Program(c)) {
			return c, true
		}
	}
	return 0, false
}
