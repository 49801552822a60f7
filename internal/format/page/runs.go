package page

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/comparison"
	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// These limit the runs that a later one has replaced, and that are still kept whole.
const (
	maxEarlierRuns  = maxStyles - 1
	maxEarlierRanks = 1024
)

// Runs gathers the runs of a page, one file at a time. Of a long series it keeps only the latest whole, so that a
// year of them fits in memory. Its zero value is ready to use.
type Runs struct {
	// all is in time order, latest first. Runs that do not say when they ran come last, as they were added.
	all []*run
	// first is the first named file that can be compared. The later named ones are held to it.
	first       *runfile.File
	comparisons []*compared
	nights      history.Builder
	// skipped has the files that gave no run, and unread counts those that may have held one.
	skipped []runfile.Skipped
	unread  int
}

// run is a saved run, with what the page says of it.
type run struct {
	*result.Report
	name string
	// path and index find the run again.
	path  string
	index int
	// series is the same for runs of which a later may replace an earlier. It is empty for a run that stands alone.
	series     string
	kind       history.Kind
	isInFolder bool
	// isEarlier says that a later run has replaced it, and isTrimmed that only its summary is left.
	isEarlier, isTrimmed bool

	tone tone
	// flaw says why a run that calls itself ok is no pass.
	flaw                  string
	facts, coverage, peak string
	hosts                 []string
	against               *compared

	// These are set as the page is drawn.
	id     string
	check  *checkView
	byRank map[int]result.Rank
}

// Add adds a file that was named by itself.
func (c *Runs) Add(file runfile.File) {
	runs := c.add(file, history.Condense(file), false)
	switch {
	case !slices.ContainsFunc(file.Runs, isComparable):
	case c.first == nil:
		c.first = &file
	default:
		c.compare(*c.first, file, runs)
	}
}

// isComparable leaves out the commands that time no collectives.
func isComparable(r *result.Report) bool {
	others := []string{"doctor", "status", "explain", "tune", "loop", "comm_ops", "compare", "report"}
	return !slices.Contains(others, r.Command)
}

// AddFolder adds the runs of a folder, and returns its files that could not be read.
func (c *Runs) AddFolder(folder runfile.Folder) (unread []runfile.Skipped) {
	type condensed struct {
		file   runfile.File
		nights []history.Run
	}
	unread = runfile.Visit(folder.Paths,
		func(file runfile.File) condensed { return condensed{file: file, nights: history.Condense(file)} },
		func(read condensed) { c.add(read.file, read.nights, true) })
	c.skipped = slices.Concat(c.skipped, unread, folder.Skipped)
	c.unread += len(unread)
	c.restoreSamples()
	return unread
}

// restoreSamples reads the latest checks of folders again, since runfile.Visit may leave out their samples. A file
// that has changed since then keeps what was read of it.
func (c *Runs) restoreSamples() {
	for _, r := range c.where(func(r *run) bool { return r.isInFolder && !r.isEarlier && r.Check != nil }) {
		file, err := runfile.Load(r.path)
		if err == nil && r.index < len(file.Runs) && file.Runs[r.index].Finished.Equal(r.Finished) {
			r.Report = file.Runs[r.index]
		}
	}
}

// Len returns the number of runs.
func (c *Runs) Len() int { return len(c.all) }

func (c *Runs) add(file runfile.File, nights []history.Run, isInFolder bool) []*run {
	c.nights.Add(nights)
	var runs []*run
	for i, report := range file.Runs {
		r := &run{Report: report, name: file.RunName(i), path: file.Name, index: i, isInFolder: isInFolder}
		r.series = seriesOf(report, isInFolder)
		r.kind = history.KindOf(report)
		r.tone, r.flaw = toneOf(report)
		r.facts = factsOf(report)
		r.hosts = report.Hosts()
		if report.Doctor != nil && len(r.hosts) == 0 {
			for _, host := range report.Doctor.Hosts {
				r.hosts = append(r.hosts, host.Name)
			}
		}
		r.coverage = describeCoverage(report)
		r.peak = describePeak(report)
		runs = append(runs, r)
	}
	c.all = append(c.all, runs...)
	slices.SortStableFunc(c.all, func(a, b *run) int { return b.Started.Compare(a.Started) })
	c.trimEarlier()
	return runs
}

// seriesOf names the series that a run belongs to. Benchmarks that were named are there to be seen side by side, and
// each explanation or status may be of another job, so outside a folder only the commands that judge a fleet have one.
func seriesOf(report *result.Report, isInFolder bool) string {
	if report.Started.IsZero() || !judgesFleet(report.Command) && !isInFolder {
		return ""
	}
	return report.Command
}

func judgesFleet(command string) bool {
	return slices.Contains([]string{"check", "doctor", "soak"}, command)
}

// replaces is false for runs that started together, which may be of different fleets.
func (r *run) replaces(earlier *run) bool {
	return r.series != "" && r.series == earlier.series && r.Started.After(earlier.Started) &&
		(judgesFleet(r.series) || r.kind.Covers(earlier.kind))
}

// trimEarlier marks the runs that later ones have replaced, and trims those that there is no room for.
func (c *Runs) trimEarlier() {
	var latest []*run
	var runs, ranks int
	for _, r := range c.all {
		r.isEarlier = r.series != "" && slices.ContainsFunc(latest, func(later *run) bool { return later.replaces(r) })
		if r.series != "" && !r.isEarlier {
			latest = append(latest, r)
		}
		if !r.isEarlier || r.isTrimmed {
			continue
		}
		runs++
		if r.Check != nil {
			ranks += len(r.Ranks)
		}
		if runs > maxEarlierRuns || r.Check != nil && ranks > maxEarlierRanks {
			r.isTrimmed = true
			r.Report = &result.Report{Command: r.Command, Status: r.Status, Started: r.Started, Findings: r.Findings}
		}
	}
}

// where returns the runs that are wanted, latest first.
func (c *Runs) where(wanted func(*run) bool) []*run {
	return slices.DeleteFunc(slices.Clone(c.all), func(r *run) bool { return !wanted(r) })
}

// rank returns where a rank ran, as far as the run tells.
func (r *run) rank(number int) result.Rank {
	if r.byRank == nil {
		r.byRank = map[int]result.Rank{}
		for _, rank := range r.Ranks {
			r.byRank[rank.Rank] = rank
		}
	}
	if rank, isKnown := r.byRank[number]; isKnown {
		return rank
	}
	return result.Rank{Rank: number, Host: unknownHost, Device: result.Device{GPUIndex: -1}}
}

const unknownHost = "host unknown"

// nameRanks names ranks with their hosts, as in "ranks 0-3 on gpu07". It is empty if there are none.
func (r *run) nameRanks(ranks []int) string {
	if len(ranks) == 0 {
		return ""
	}
	var hosts []string
	for _, number := range ranks {
		if host := r.rank(number).Host; host != unknownHost {
			hosts = append(hosts, host)
		}
	}
	slices.Sort(hosts)
	text := human.Ranks(slices.Sorted(slices.Values(ranks)))
	if len(hosts) > 0 {
		text += " on " + human.List(slices.Compact(hosts))
	}
	return text
}

// toneOf judges a run. It also gives the reason if the run calls itself ok, and is no pass.
func toneOf(r *result.Report) (t tone, flaw string) {
	switch {
	case r.Status == result.Interrupted:
		return doubt, ""
	case r.Status != result.OK || r.HasErrors():
		return bad, ""
	}
	if found, isUnsound := comparison.Unsound(r); isUnsound {
		return bad, "It " + found.Reason + "."
	}
	return good, ""
}

// factsOf says in one line what ran, and where.
func factsOf(r *result.Report) string {
	facts := []string{r.Command, ifKnown(r.Backend, func(name string) string { return name + " back end" })}
	if len(r.Ranks) > 0 && r.Explain == nil {
		size := human.Count(len(r.Ranks), "rank") + " on " + human.Count(len(r.Hosts()), "host")
		facts = append(facts, size, r.Ranks[0].GPUName)
	}
	if r.Software.NCCL != "" {
		facts = append(facts, "NCCL "+r.Software.NCCL)
	}
	if r.SharedGPU {
		facts = append(facts, "ranks shared a GPU")
	}
	return joinFacts(facts...)
}

// describeCoverage says how much a run has looked at. It is empty for one that does not tell.
func describeCoverage(r *result.Report) string {
	switch {
	case r.Check != nil && r.Check.Coverage != nil && !r.Check.JudgedSpeed():
		return r.Check.Coverage.Summary() + ", but judged no speed"
	case r.Check != nil && r.Check.Coverage != nil:
		return r.Check.Coverage.Summary()
	case r.Explain != nil:
		return describeRecords(r.Explain)
	case r.Soak != nil:
		return fmt.Sprintf("verified %s in %s", human.Count(int(r.Soak.Operations), "operation"),
			formatSeconds(r.Soak.Seconds))
	case r.Doctor != nil:
		return "examined " + human.Count(len(r.Doctor.Hosts), "host")
	case len(r.Results) > 0 && r.Check == nil:
		unchecked := slices.DeleteFunc(slices.Clone(r.Results), func(row result.Row) bool { return row.Wrong != nil })
		return fmt.Sprintf("verified %d of %s", len(r.Results)-len(unchecked), human.Count(len(r.Results), "result"))
	}
	if saved := savedComparison(r); saved != nil && saved.Coverage != (comparison.Coverage{}) {
		return saved.Coverage.String()
	}
	if saved := savedJudgement(r); saved != nil {
		return describePast(saved)
	}
	return ""
}

func describePeak(r *result.Report) string {
	if len(r.Results) == 0 {
		return ""
	}
	peak := slices.MaxFunc(r.Results, func(a, b result.Row) int { return cmp.Compare(a.BusBW, b.BusBW) })
	return ifKnown(peak.BusBW, human.Bandwidth)
}
