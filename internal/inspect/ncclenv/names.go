package ncclenv

import (
	_ "embed" // for the lists of names
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
)

const prefix = "NCCL_"

// The variables of NCCL 2.18 to 2.32, less their prefix: those that it reads with strtoll, and the rest.
var (
	//go:embed integers.txt
	integerList string
	//go:embed others.txt
	otherList string

	integerNames = sync.OnceValue(func() []string { return prefixed(integerList) })
	knownNames   = sync.OnceValue(func() []string { return prefixed(integerList + otherList) })
)

func prefixed(list string) []string {
	names := strings.Fields(list)
	for i := range names {
		names[i] = prefix + names[i]
	}
	return names
}

// notNCCLs matches what build systems, container images, PyTorch and nccl-tests put under NCCL's prefix.
var notNCCLs = regexp.MustCompile(`^NCCL_(HOME|ROOT|ROOT_DIR|DIR|PATH|PREFIX|LIB|LIBRARY|LIB_DIR|INCLUDE_DIR|VERSION|` +
	`ASYNC_ERROR_HANDLING|BLOCKING_WAIT|DESYNC_DEBUG|TESTS_\w+)$`)

// Known reports whether some release of NCCL reads the variable.
func Known(name string) bool { return slices.Contains(knownNames(), name) }

// meantName is the variable of NCCL that name looks like a slip for, or "".
// A name far from all of them is left alone: plugins have variables of their own.
func meantName(name string) string {
	upper := strings.ToUpper(name)
	first, _, _ := strings.Cut(upper, "_")
	if first != "NCCL" && !slices.Contains([]string{"NCC", "NCL", "NCLL", "NNCL", "NCCCL", "NCCLL", "NCLC", "CNCL"}, first) {
		return ""
	}
	if Known(name) || notNCCLs.MatchString(name) {
		return ""
	}
	best, limit := "", 2
	if len(name) < len("NCCL_ALGOS") {
		limit = 1
	}
	words := sortedWords(upper)
	for _, known := range knownNames() {
		if slices.Equal(words, sortedWords(known)) {
			return known
		}
		if distance := levenshtein.ComputeDistance(upper, known); distance <= limit {
			best, limit = known, distance-1
		}
	}
	return best
}

func sortedWords(name string) []string { return slices.Sorted(strings.SplitSeq(name, "_")) }

var (
	// Where one rank's log or dump goes, and who it says it is, are that rank's own business.
	ownToRank = regexp.MustCompile(`^NCCL_(HOSTID|DEBUG\w*|RAS_ADDR|\w+_DUMP_FILE|CONF_FILE|CUDA_PATH|MNNVL_(UUID|CLIQUE_ID))$`)
	// These name a rank's own hardware. Only their absence on some ranks is suspect.
	namesHardware = regexp.MustCompile(`^NCCL_(IB_HCA|IB_GID_INDEX|PROXY_CPUSET|TOPO_FILE|GRAPH_FILE|NET_FORCE_MERGE)$`)
)

// Comparable gives what ought to be the same on every rank of a job, by name. It holds no secret.
func (s *Settings) Comparable() map[string]string {
	values := map[string]string{}
	for _, setting := range s.List() {
		switch name := setting.Name; {
		case setting.Value == "", ownToRank.MatchString(name), notNCCLs.MatchString(name):
		case namesHardware.MatchString(name):
			values[name] = "set"
		default:
			values[name] = setting.Value
		}
	}
	return values
}

const hidden = "(hidden)"

var (
	secretName  = regexp.MustCompile(`(?i)TOKEN|SECRET|PASS|PWD|CRED|AUTH|COOKIE|PRIVATE|PSK|MAGIC|(^|[^P])KEY`)
	secretValue = regexp.MustCompile(`(?i)://[^/\s]*@|(token|secret|passw\w*|key|sig\w*)=|bearer `)
)

// Shown is the value of a variable as it may be printed or saved.
func Shown(name, value string) string {
	if secretName.MatchString(name) || secretValue.MatchString(value) {
		return hidden
	}
	return value
}
