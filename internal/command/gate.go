package command

import (
	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
)

// Gate is what a run must reach in order to pass, with the path of the saved run that it is compared with.
type Gate struct {
	comparison.Gate
	BaselinePath string
}

// LoadBaseline reads the file at BaselinePath into Baseline.
func (g *Gate) LoadBaseline() error {
	file, err := runfile.Load(g.BaselinePath)
	if err != nil {
		return err
	}
	g.Baseline = &file
	return nil
}
