package nccltests

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// jsonVersion is the version of nccl-tests' JSON layout that WriteJSON follows.
const jsonVersion = 3

// WriteJSON writes the file of -J, with the rows that Print has been given so far.
// If the run did not reach its end, the footer's keys are missing, as in nccl-tests' file, and "errors" says why.
func (w *Writer) WriteJSON(out io.Writer, report *result.Report) error {
	rows, totals := w.snapshot()

	env := []string{}
	for _, name := range slices.Sorted(maps.Keys(report.Environment)) {
		env = append(env, name+"="+report.Environment[name])
	}
	results := []object{}
	for _, row := range rows {
		results = append(results, w.rowObject(row))
	}

	document := object{
		"version", jsonVersion,
		"start_time", report.Started.Format(time.DateTime),
		"args", append([]string{}, w.Args...),
		"env", env,
		"nccl_version", report.Software.NCCLCode,
		"config", w.configObject(report),
		"results", results,
	}
	if ranToEnd(report) {
		document = append(document, w.closingKeys(report, totals)...)
	} else {
		document = append(document, "errors", errorsOf(report))
	}

	text, err := json.Marshal(document)
	if err != nil {
		return err
	}
	_, err = out.Write(text)
	return err
}

func (w *Writer) configObject(report *result.Report) object {
	sweep, timing := w.Plan.Sweep, w.Plan.Timing
	iterations := timing.Iters
	if timing.IsAuto() {
		iterations = 0 // Each row has its own number.
	}
	stepKey, step := "step_bytes", sweep.Step
	if sweep.Factor > 1 {
		stepKey, step = "step_factor", sweep.Factor
	}

	// nccl-tests lists only the first GPU of each process.
	devices := []object{}
	for ranks := range slices.Chunk(report.Ranks, max(w.Plan.Devices.PerProcess(), 1)) {
		first := ranks[0]
		devices = append(devices, object{
			"rank", first.Rank,
			"group", first.Group,
			"pid", first.PID,
			"hostname", first.Host,
			"device", deviceIndex(first),
			"device_hex", busID(first),
			"device_info", deviceName(first, report),
		})
	}

	return object{
		"nthreads", w.Plan.Devices.Threads,
		"ngpus", w.Plan.Devices.PerThread,
		"minimum_bytes", sweep.Min,
		"maximum_bytes", sweep.Max,
		stepKey, step,
		"warmup_iters", timing.Warmup,
		"iterations", iterations,
		"aggregated_iterations", timing.Aggregate,
		"validation", timing.Checks,
		"graph", timing.GraphLaunches,
		"blocking_collectives", strconv.FormatBool(timing.Blocking != plan.WaitAtEnd),
		"per_iter_timing", strconv.FormatBool(timing.PerIter),
		"per_iter_skip", timing.Skip,
		"parallel_init", strconv.FormatBool(w.Plan.Comm.ParallelInit),
		"devices", devices,
	}
}

func (w *Writer) rowObject(pair rowPair) object {
	row := pair.outOfPlace.Overall
	o := object{
		"size", row.Bytes,
		"count", row.Count,
		"type", row.Type,
		"redop", operatorName(pair.outOfPlace.Case),
		"root", fmt.Sprintf("%6d", row.Root),
	}
	o = append(o, w.placementKeys("out_of_place", pair.outOfPlace)...)
	o = append(o, w.placementKeys("in_place", pair.inPlace)...)
	return append(o, "actual_iterations", cmp.Or(row.Iterations, w.Plan.Timing.Iters), "experiment_name", "")
}

// placementKeys returns the keys that one placement adds to its row.
func (w *Writer) placementKeys(name string, m result.Measurement) object {
	timeKey := "time"
	if w.CPUTime {
		timeKey = "cpu_time"
	}
	var wrong any // null if the result was not checked
	if m.Overall.Wrong != nil {
		wrong = decimal(float64(*m.Overall.Wrong))
	}

	keys := object{name, object{
		timeKey, decimal(w.shownTime(m)),
		"alg_bw", decimal(m.Overall.AlgBW),
		"bus_bw", decimal(m.Overall.BusBW),
		"nwrong", wrong,
	}}
	if w.Plan.Timing.PerIter {
		keys = append(keys, name+"_per_iter", w.iterationsObject(m))
	}
	return keys
}

func (w *Writer) iterationsObject(m result.Measurement) object {
	s := w.spread(m)
	o := object{
		"skipped_iterations", w.Plan.Timing.Skip,
		"min_us", decimal(s.Min),
		"max_us", decimal(s.Max),
		"avg_us", decimal(s.Mean),
		"p50_us", decimal(s.P50),
		"p95_us", decimal(s.P95),
		"p99_us", decimal(s.P99),
		"stdev_us", decimal(s.Deviation),
		"cv_pct", decimal(s.VariationPercent()),
		"times_us", decimals(m.Overall.SamplesUS),
	}

	if len(m.ProcessSamplesUS) > 1 {
		var processes [][]json.Number
		for _, samples := range m.ProcessSamplesUS {
			processes = append(processes, decimals(samples))
		}
		o = append(o, "per_process_max_times_us", processes)
	}
	return o
}

// closingKeys returns the keys that correspond to the footer of the text.
func (w *Writer) closingKeys(report *result.Report, t totals) object {
	fastEnough := "unchecked"
	if w.Variables.MinBW != nil {
		fastEnough = strconv.FormatBool(!w.tooSlow(t))
	}
	// Readers take the first entry for NCCL's last error, so it is there even if it is empty.
	errs := slices.Insert(errorsOf(report), 0, w.LastError())
	return object{
		"out_of_bounds", object{"count", t.failedThreads, "okay", strconv.FormatBool(t.failedThreads == 0)},
		"average_bus_bandwidth", object{"bandwidth", decimal(t.meanBusBW()), "okay", fastEnough},
		"errors", errs,
		"end_time", report.Finished.Format(time.DateTime),
	}
}

// errorsOf lists what made the run fail.
func errorsOf(report *result.Report) []string {
	messages := []string{}
	for _, finding := range report.Findings {
		if finding.Severity == result.Error {
			messages = append(messages, finding.Message)
		}
	}
	return messages
}

// object is a JSON object, held as alternating keys and values. Unlike a map, it keeps the order of its keys.
type object []any

// MarshalJSON implements json.Marshaler.
func (o object) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for pair := range slices.Chunk(o, 2) {
		value, err := json.Marshal(pair[1])
		if err != nil {
			return nil, err
		}
		if len(text) > 1 {
			text = append(text, ',')
		}
		text = fmt.Appendf(text, "%q:%s", pair[0], value)
	}
	return append(text, '}'), nil
}

// decimal formats a number with six decimals, as C's %f does.
func decimal(value float64) json.Number { return json.Number(strconv.FormatFloat(value, 'f', 6, 64)) }

func decimals(values []float64) []json.Number {
	all := make([]json.Number, len(values))
	for i, value := range values {
		all[i] = decimal(value)
	}
	return all
}
