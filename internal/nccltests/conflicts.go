package nccltests

import (
	"fmt"

	"github.com/spf13/pflag"
)

// values holds the last value given for each of nccl-tests' options, by long name.
type values map[string]string

// dropConflicts removes the options that nccl-tests warns of and runs without, and says why.
func (v values) dropConflicts(flags *pflag.FlagSet) (warnings []string) {
	number := func(name string) int64 {
		text, given := v[name]
		if flag := flags.Lookup(name); !given && flag != nil {
			text = flag.DefValue
		}
		n, _ := leadingInteger(text)
		return n
	}
	dropIf := func(conflict bool, name, reason string) {
		if text, given := v[name]; given && conflict {
			warnings = append(warnings, fmt.Sprintf("ignoring --%s %s: %s", name, text, reason))
			delete(v, name)
		}
	}
	const ctas, perIter, skip = "device_cta_count", "per_iter_timing", "per_iter_skip"
	graph := number("cudagraph") > 0
	dropIf(number(ctas) < 1 || number(ctas) > 128, ctas, "it must be from 1 to 128")
	dropIf(number(perIter) < 0 || number(perIter) > 1, perIter, "it must be 0 or 1")
	dropIf(number(perIter) == 1 && graph, perIter, "iterations inside a graph (-G) cannot be timed singly")
	dropIf(number("blocking") == 3 && graph, "blocking", "a graph (-G) cannot hold a barrier")
	dropIf(number(skip) < 0 || number(skip) >= number("iters"), skip, "it must be from 0 to one less than -n")
	dropIf(number(skip) > 0 && number(perIter) == 0, skip, "it needs -I 1")
	return warnings
}
