package nccltests

import (
	"fmt"

	"github.com/spf13/pflag"
)

// givenOptions holds the last value given for each of nccl-tests' options, by long name.
type givenOptions map[string]string

// dropConflicts removes the options that nccl-tests warns of and runs without, and returns a warning for each.
func (given givenOptions) dropConflicts(flags *pflag.FlagSet) (warnings []string) {
	// value returns the option's value, or its default if it was not given or has been dropped.
	value := func(name string) int64 {
		text, found := given[name]
		if flag := flags.Lookup(name); !found && flag != nil {
			text = flag.DefValue
		}
		n, _ := leadingInteger(text)
		return n
	}
	dropIf := func(conflict bool, name, reason string) {
		if text, found := given[name]; found && conflict {
			warnings = append(warnings, fmt.Sprintf("ignoring --%s %s: %s", name, text, reason))
			delete(given, name)
		}
	}

	// The order matters: dropping -I leaves -K without the option that it needs.
	const ctas, perIter, skip = "device_cta_count", "per_iter_timing", "per_iter_skip"
	usesGraph := value("cudagraph") > 0
	dropIf(value(ctas) < 1 || value(ctas) > 128, ctas, "it must be from 1 to 128")
	dropIf(value(perIter) < 0 || value(perIter) > 1, perIter, "it must be 0 or 1")
	dropIf(value(perIter) == 1 && usesGraph, perIter, "iterations inside a graph (-G) cannot be timed singly")
	dropIf(value("blocking") == 3 && usesGraph, "blocking", "a graph (-G) cannot hold a barrier")
	dropIf(value(skip) < 0 || value(skip) >= max(value("iters"), 1), skip, "it must be from 0 to one less than -n")
	dropIf(value(skip) > 0 && value(perIter) == 0, skip, "it needs -I 1")
	return warnings
}
