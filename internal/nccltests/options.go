package nccltests

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ncclrun/ncclrun/internal/model/plan"
)

// A converter turns a value, as nccl-tests would read it, into one that ncclrun's flag of the same name accepts.
type converter func(text string) (string, error)

// options has the converter of each of nccl-tests' options, by long name.
var options = map[string]converter{
	"nthreads":              asInteger,
	"ngpus":                 asInteger,
	"minbytes":              asSize,
	"maxbytes":              asSize,
	"stepbytes":             asSize,
	"stepfactor":            asInteger,
	"iters":                 asIterations,
	"agg_iters":             asInteger,
	"warmup_iters":          asInteger,
	"run_cycles":            asInteger,
	"parallel_init":         asOnOrOff,
	"check":                 asInteger,
	"op":                    asText,
	"datatype":              asText,
	"root":                  asRoot,
	"blocking":              asInteger,
	"stream_null":           asOnOrOff,
	"timeout":               asInteger,
	"cudagraph":             asInteger,
	"report_cputime":        asOnOrOff,
	"report_timestamps":     asOnOrOff,
	"output_file":           asText,
	"average":               asInteger,
	"local_register":        asInteger,
	"cta_policy":            asInteger,
	"device_implementation": asInteger,
	"device_cta_count":      asInteger,
	"memory":                asOnOrOff,
	"unalign":               asInteger,
	"per_iter_timing":       asInteger,
	"per_iter_skip":         asInteger,
	"help":                  asText,
}

func asText(text string) (string, error) { return text, nil }

// asInteger never fails: like C's strtol, it reads text that is no number as 0.
func asInteger(text string) (string, error) {
	n, _ := leadingInteger(text)
	return strconv.FormatInt(n, 10), nil
}

// asIterations lets ncclrun's own value through, which nccl-tests would read as 0.
func asIterations(text string) (string, error) {
	if text == plan.Auto {
		return text, nil
	}
	return asInteger(text)
}

func asOnOrOff(text string) (string, error) {
	if n, _ := leadingInteger(text); n != 0 {
		return "1", nil
	}
	return "0", nil
}

func asSize(text string) (string, error) {
	bytes, err := parseSize(text)
	return strconv.FormatInt(bytes, 10), err
}

func asRoot(text string) (string, error) {
	if strings.EqualFold(text, "all") {
		return "-1", nil
	}
	return asInteger(text)
}

// Parse is flags.Parse with the rules of nccl-tests: its long options may be abbreviated, and their values are read
// as C reads them. Options that nccl-tests warns of and then ignores are ignored here too, with a warning each.
func Parse(flags *pflag.FlagSet, args []string) (warnings []string, err error) {
	args, err = expandAbbreviations(flags, args)
	if err != nil {
		return nil, err
	}

	// nccl-tests' options are set only once all are known, since one may cancel another.
	given := givenOptions{}
	err = flags.ParseAll(args, func(flag *pflag.Flag, text string) error {
		convert, known := options[flag.Name]
		if !known {
			return flags.Set(flag.Name, text)
		}
		value, err := convert(text)
		if err != nil {
			return fmt.Errorf("invalid argument %q for --%s: %w", text, flag.Name, err)
		}
		given[flag.Name] = value
		return nil
	})
	if err != nil {
		return nil, err
	}

	warnings = given.dropConflicts(flags)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if err := flags.Set(name, given[name]); err != nil {
			return nil, err
		}
	}
	return warnings, nil
}

// expandAbbreviations replaces each prefix of one of nccl-tests' long options with its full name.
// ncclrun's own options are not considered, so that a prefix which is unique in nccl-tests is unique here too.
func expandAbbreviations(flags *pflag.FlagSet, args []string) ([]string, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" {
			break
		}
		option, isLong := strings.CutPrefix(arg, "--")
		prefix, _, _ := strings.Cut(option, "=")
		if !isLong || prefix == "" || flags.Lookup(prefix) != nil {
			continue
		}

		matches := optionsStartingWith(prefix)
		if len(matches) > 1 {
			return nil, fmt.Errorf("--%s is ambiguous: it could be --%s", prefix, strings.Join(matches, " or --"))
		}
		if len(matches) == 1 {
			args[i] = "--" + matches[0] + strings.TrimPrefix(option, prefix)
		}
	}
	return args, nil
}

func optionsStartingWith(prefix string) []string {
	var names []string
	for name := range options {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
