package table

import (
	"fmt"
	"io"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// writeLoop writes a line for each way of running the loop, with its speed-up over the first.
func writeLoop(columns io.Writer, loop *result.Loop) {
	fmt.Fprintf(columns, "%s of %d x %d on each rank\n", human.Count(loop.Steps, "step"), loop.Rows, loop.Columns)
	writeCells(columns, "way", "step", "speed-up", "check")
	for _, way := range loop.Ways {
		speedUp := fmt.Sprintf("%.1fx", loop.Ways[0].StepUS/way.StepUS)
		check := "ok"
		if way.Wrong > 0 {
			check = "WRONG"
		}
		writeCells(columns, way.Name, human.Microseconds(way.StepUS), speedUp, check)
	}
}
