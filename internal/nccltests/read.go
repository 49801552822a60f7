package nccltests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// peerRun gathers one run of nccl-tests, from its text or its JSON.
type peerRun struct {
	result.Report
	program      string
	failure      string
	concluded    bool
	failedChecks int
	unreadable   int // rows
}

func newPeerRun() *peerRun {
	return &peerRun{Report: result.Report{Schema: result.Schema, Command: Command, Backend: plan.NCCL}}
}

func (run *peerRun) setNCCL(code int) {
	if code > 0 {
		run.Software.NCCLCode, run.Software.NCCL = code, fmt.Sprintf("%d.%d.%d", code/10000, code/100%100, code%100)
	}
}

func (run *peerRun) addRank(host, gpu string) {
	if run.SharedGPU = run.SharedGPU || strings.HasSuffix(gpu, result.SharedSuffix); gpu == result.HostDeviceName {
		run.Backend = plan.Host
	}
	run.Ranks = append(run.Ranks, result.Rank{Rank: len(run.Ranks), Host: host, Device: result.Device{GPUName: gpu}})
}

func (run *peerRun) add(row result.Row) {
	if !plausible(float64(row.Bytes), row.TimeUS, row.AlgBW, row.BusBW) || !plausible(row.SamplesUS...) {
		run.unreadable++
		return
	}
	row.Op = cmp.Or(row.Op, result.NoOp)
	run.Results = append(run.Results, row)
}

// addWithoutTime takes a row of a run with -C, which shows CPU time instead. The bandwidth still tells the real time,
// if it has enough digits.
func (run *peerRun) addWithoutTime(row result.Row, lastDigit float64) {
	run.Note("the run reports CPU time (-C), so times come from its bandwidths, and rows too slow to show one are left out")
	if row.AlgBW >= 50*lastDigit {
		row.TimeUS = float64(row.Bytes) / row.AlgBW / 1e3
		run.add(row)
	}
}

// finish names the collective and gives the run its status. Hints are text that may hold the program's name, best first.
func (run *peerRun) finish(hints ...string) *result.Report {
	collective := identify(run.Results, run.program, hints)
	if collective == UnknownCollective && len(run.Results) > 0 {
		run.Note("the file does not say which collective ran: put its name, such as all_gather, in the file's name")
	}
	for i := range run.Results {
		row := &run.Results[i]
		if row.Collective = collective; collective == plan.SendRecv.String() {
			row.Op = result.NoOp
		}
	}
	if run.unreadable > 0 {
		run.Note(human.Count(run.unreadable, "row") + " could not be read whole")
	}
	run.Status = result.OK
	if !run.concluded {
		run.Status = result.Interrupted
		run.Note("the run was cut short: it has no closing lines")
	}
	if run.failedChecks > 0 || slices.ContainsFunc(run.Results, result.Row.IsWrong) {
		run.fail("wrong_data", "nccl-tests found wrong data")
	} else if run.failure != "" {
		run.fail("error", run.failure)
	}
	return &run.Report
}

func (run *peerRun) fail(kind, message string) {
	run.Status = result.Failed
	run.Findings = append(run.Findings, result.Finding{Severity: result.Error, Kind: kind, Message: message})
}

// UnknownCollective stands in rows that could be those of several collectives.
const UnknownCollective = "unknown"

// identify goes by the program's name. Failing that it goes by the shape of the rows, and then by the hints.
func identify(rows []result.Row, program string, hints []string) string {
	if name, found := mentioned(program[strings.LastIndex(program, "/")+1:], plan.Standard()); found {
		return name
	}
	if len(rows) == 0 {
		return UnknownCollective
	}
	candidates := shapedLike(rows)
	if len(candidates) == 1 {
		return candidates[0].String()
	}
	for _, hint := range hints {
		if name, found := mentioned(hint, candidates); found {
			return name
		}
	}
	return UnknownCollective
}

// mentioned gives the longest of the names in text, since "reduce" is also in "all_reduce".
func mentioned(text string, candidates []plan.Collective) (name string, found bool) {
	squeeze := strings.NewReplacer("_", "", "-", "")
	text = squeeze.Replace(strings.ToLower(text))
	for _, c := range candidates {
		if strings.Contains(text, squeeze.Replace(c.String())) && len(c.String()) > len(name) {
			name = c.String()
		}
	}
	return name, name != ""
}

func shapedLike(rows []result.Row) []plan.Collective {
	largest := slices.MaxFunc(rows, func(a, b result.Row) int { return cmp.Compare(a.Bytes, b.Bytes) })
	reduces, rooted := largest.Op != result.NoOp, largest.Root != result.NoRoot
	chunked := largest.Bytes != largest.Count*int64(widths[largest.Type])
	checked := func(inPlace bool) bool {
		return slices.ContainsFunc(rows, func(r result.Row) bool { return r.InPlace == inPlace && r.Wrong != nil })
	}
	return slices.DeleteFunc(slices.Clone(plan.Standard()), func(c plan.Collective) bool {
		probe := plan.Series{Collective: c, Ranks: 2}.At(1024)
		probe.InPlace = true
		return c.Rooted() != rooted || c != plan.SendRecv && c.Reduces() != reduces ||
			(probe.Count != 1024) != chunked || checked(false) && probe.Races() == checked(true)
	})
}

// Command is the Command of a run that nccl-tests made.
const Command = "nccl-tests"

// Limits on one file.
const (
	MaxRecords = 2_000_000
	MaxRuns    = 10_000
)

// ErrTooMany says that a file is past those limits.
var ErrTooMany = fmt.Errorf("it holds more than %d runs or %d records; split it", MaxRuns, MaxRecords)

// Plausible reports whether a row's figures could be real.
func Plausible(row result.Row) bool {
	return plausible(float64(row.Bytes), row.TimeUS, row.AlgBW, row.BusBW) && plausible(row.SamplesUS...)
}

// largest is far beyond any real figure, and keeps sums and logarithms of figures finite.
const largest = 1e15

func plausible(figures ...float64) bool {
	for _, figure := range figures {
		if figure != 0 && !(figure >= 1/largest && figure <= largest) {
			return false
		}
	}
	return true
}
