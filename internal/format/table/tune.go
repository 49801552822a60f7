package table

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// writeTune writes a line for each size that was tuned. Each kind of advice has a column of its own.
func writeTune(columns io.Writer, tune *result.Tune) {
	advice := adviceNames(tune)
	heading := []string{"collective", "size", "tried", "default", "best", "tuned"}
	writeCells(columns, append(heading, advice...)...)

	for _, size := range tune.Sizes {
		withGain := func(us float64) string {
			return fmt.Sprintf("%s (%.2fx)", human.Microseconds(us), size.DefaultUS/us)
		}

		cells := []string{
			size.Collective,
			human.Bytes(size.Bytes),
			strconv.Itoa(size.Tried),
			orDash(size.DefaultUS, human.Microseconds),
		}
		if size.Winner != nil {
			cells = append(cells, describeChoice(*size.Winner), withGain(size.TunedUS))
		} else {
			cells = append(cells, "the default", "-")
		}
		for _, name := range advice {
			cells = append(cells, orDash(size.Advice[name], withGain))
		}
		writeCells(columns, cells...)
	}
	fmt.Fprintln(columns)
}

// adviceNames lists, sorted, the kinds of advice that were measured at any size.
func adviceNames(tune *result.Tune) []string {
	all := map[string]float64{}
	for _, size := range tune.Sizes {
		maps.Copy(all, size.Advice)
	}
	return slices.Sorted(maps.Keys(all))
}

func describeChoice(choice result.Choice) string {
	text := choice.Algorithm + " " + choice.Protocol
	if choice.Channels > 0 {
		text += ", " + human.Count(choice.Channels, "channel")
	}
	return text
}

// TuneAdvice prints how to use the tuner's table, which was saved at path.
func (t *Table) TuneAdvice(tune *result.Tune, path string) {
	if tune.Rules == 0 && tune.Replaces != "" {
		t.Printf("Nothing that was tried beats the tuner in %s, so keep it: %s has no rules.\n", tune.Replaces, path)
		return
	}
	if tune.Rules == 0 {
		t.Printf("NCCL's defaults are best of all that was tried, so %s has no rules.\n", path)
		return
	}
	t.Printf("To use the %s in any NCCL program, "+
		"put these lines in /etc/nccl.conf or the environment of every rank:\n"+
		"  NCCL_TUNER_PLUGIN=%s\n"+
		"  NCCL_TUNER_CONFIG_FILE=%s\n",
		human.Count(tune.Rules, "rule"), tune.Plugin, path)
}
