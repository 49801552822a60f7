package page

import (
	"fmt"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func loopSection(loop *result.Loop) section {
	caption := fmt.Sprintf("%s on a grid of %d by %d", human.Count(loop.Steps, "step"), loop.Rows, loop.Columns)
	t := newTable(caption, "way", "time of a step", "speed beside the first", "wrong")
	for _, way := range loop.Ways {
		speed := ifKnown(way.StepUS, func(us float64) string { return fmt.Sprintf("%.2f×", loop.Ways[0].StepUS/us) })
		wrong := cell{Text: "0"}
		if way.Wrong != 0 {
			wrong = shaded(failed, fmt.Sprint(way.Wrong))
		}
		t.addCells(append(cells(way.Name, human.Microseconds(way.StepUS), speed), wrong)...)
	}
	return section{Title: "Loop", Blocks: []block{t.block()}}
}
