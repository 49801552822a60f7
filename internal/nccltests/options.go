package nccltests

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// A reading turns a value as nccl-tests understands it into one that ncclrun's flag takes.
type reading func(text string) (string, error)

var options = map[string]reading{
	"nthreads": integer, "ngpus": integer, "minbytes": size, "maxbytes": size, "stepbytes": size, "stepfactor": integer,
	"iters": integer, "agg_iters": integer, "warmup_iters": integer, "run_cycles": integer, "parallel_init": onOrOff,
	"check": integer, "op": verbatim, "datatype": verbatim, "root": root, "blocking": integer, "stream_null": onOrOff,
	"timeout": integer, "cudagraph": integer, "report_cputime": onOrOff, "report_timestamps": onOrOff,
	"output_file": verbatim, "average": integer, "local_register": integer, "cta_policy": integer,
	"device_implementation": integer, "device_cta_count": integer, "memory": onOrOff, "unalign": integer,
	"per_iter_timing": integer, "per_iter_skip": integer, "help": verbatim,
}

func verbatim(text string) (string, error) { return text, nil }

func integer(text string) (string, error) {
	n, _ := leadingInteger(text)
	return strconv.FormatInt(n, 10), nil
}

func onOrOff(text string) (string, error) {
	if n, _ := leadingInteger(text); n != 0 {
		return "1", nil
	}
	return "0", nil
}

func size(text string) (string, error) {
	bytes, err := parseSize(text)
	return strconv.FormatInt(bytes, 10), err
}

func root(text string) (string, error) {
	if strings.EqualFold(text, "all") {
		return "-1", nil
	}
	return integer(text)
}

// Parse is flags.Parse with the habits of nccl-tests: its long options may be cut short, and its values are read as C reads them.
// Options that it warns of and then ignores are ignored here too, and the warnings are returned.
func Parse(flags *pflag.FlagSet, args []string) (warnings []string, err error) {
	args, err = spellOut(flags, args)
	if err != nil {
		return nil, err
	}
	given := values{}
	err = flags.ParseAll(args, func(flag *pflag.Flag, text string) (err error) {
		read, known := options[flag.Name]
		if !known {
			return flags.Set(flag.Name, text)
		}
		if given[flag.Name], err = read(text); err != nil {
			return fmt.Errorf("invalid argument %q for --%s: %w", text, flag.Name, err)
		}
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

// spellOut completes the prefixes of nccl-tests' long options. Those of ncclrun's own are not completed,
// so that a prefix which is unique there stays so.
func spellOut(flags *pflag.FlagSet, args []string) ([]string, error) {
	args = slices.Clone(args)
	for i, arg := range args {
		if arg == "--" {
			break
		}
		word, long := strings.CutPrefix(arg, "--")
		prefix, _, _ := strings.Cut(word, "=")
		if !long || prefix == "" || flags.Lookup(prefix) != nil {
			continue
		}
		matches := slices.DeleteFunc(slices.Sorted(maps.Keys(options)), func(name string) bool { return !strings.HasPrefix(name, prefix) })
		if len(matches) > 1 {
			return nil, fmt.Errorf("--%s is ambiguous: it could be --%s", prefix, strings.Join(matches, " or --"))
		}
		if len(matches) == 1 {
			args[i] = "--" + matches[0] + word[len(prefix):]
		}
	}
	return args, nil
}
