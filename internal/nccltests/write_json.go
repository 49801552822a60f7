package nccltests

import (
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

// object is keys and values in turn, which keeps their order.
type object []any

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

func decimal(value float64) json.Number { return json.Number(strconv.FormatFloat(value, 'f', 6, 64)) }

func decimals(values []float64) []json.Number {
	all := make([]json.Number, len(values))
	for i, value := range values {
		all[i] = decimal(value)
	}
	return all
}

// Begun reports whether this process printed the run, and so has its rows.
func (w *Writer) Begun() bool { return w.begun }

// WriteJSON writes version 3 of the layout. After an error the later keys are missing, as they are there.
func (w *Writer) WriteJSON(out io.Writer, report *result.Report) error {
	env, results := []string{}, []object{}
	for _, name := range slices.Sorted(maps.Keys(report.Environment)) {
		env = append(env, name+"="+report.Environment[name])
	}
	for _, pair := range w.kept {
		results = append(results, w.result(pair))
	}
	document := object{
		"version", 3, "start_time", report.Started.Format(time.DateTime), "args", w.Args, "env", env,
		"nccl_version", report.Software.NCCLCode, "config", w.config(report), "results", results,
	}
	if ranToEnd(report) {
		fastEnough := "unchecked"
		if w.Variables.MinBW != nil {
			fastEnough = strconv.FormatBool(!w.tooSlow())
		}
		document = append(document, "out_of_bounds", object{"count", w.failedThreads, "okay", strconv.FormatBool(w.failedThreads == 0)},
			"average_bus_bandwidth", object{"bandwidth", decimal(w.meanBus()), "okay", fastEnough},
			"errors", []string{w.LastError()}, "end_time", report.Finished.Format(time.DateTime))
	}
	text, err := json.Marshal(document)
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

func (w *Writer) config(report *result.Report) object {
	s, t := w.Plan.Sweep, w.Plan.Timing
	step := object{"step_bytes", s.Step}
	if s.Factor > 1 {
		step = object{"step_factor", s.Factor}
	}
	var devices []object
	for ranks := range slices.Chunk(report.Ranks, w.Plan.Devices.PerProcess()) {
		r := ranks[0]
		devices = append(devices, object{
			"rank", r.Rank, "group", r.Group, "pid", r.PID, "hostname", r.Host, "device", max(r.GPUIndex, 0),
			"device_hex", busID(r), "device_info", deviceName(r, report),
		})
	}
	return slices.Concat(object{"nthreads", w.Plan.Devices.Threads, "ngpus", w.Plan.Devices.PerThread, "minimum_bytes", s.Min, "maximum_bytes", s.Max}, step, object{
		"warmup_iters", t.Warmup, "iterations", t.Iters, "aggregated_iterations", t.Aggregate, "validation", t.Checks, "graph", t.GraphLaunches,
		"blocking_collectives", strconv.FormatBool(t.Blocking != plan.WaitAtEnd), "per_iter_timing", strconv.FormatBool(t.PerIter), "per_iter_skip", t.Skip,
		"parallel_init", strconv.FormatBool(w.Plan.Comm.ParallelInit), "devices", devices,
	})
}

func (w *Writer) result(pair [2]result.Measurement) object {
	row, timeKey := pair[0].Overall, "time"
	if w.CPUTime {
		timeKey = "cpu_time"
	}
	o := object{"size", row.Bytes, "count", row.Count, "type", row.Type, "redop", operator(pair[0].Case), "root", fmt.Sprintf("%6d", row.Root)}
	for i, name := range []string{"out_of_place", "in_place"} {
		m := pair[i]
		var wrong any
		if m.Overall.Wrong != nil {
			wrong = decimal(float64(*m.Overall.Wrong))
		}
		o = append(o, name, object{timeKey, decimal(w.shownTime(m)), "alg_bw", decimal(m.Overall.AlgBW), "bus_bw", decimal(m.Overall.BusBW), "nwrong", wrong})
		if w.Plan.Timing.PerIter {
			o = append(o, name+"_per_iter", w.perIteration(m))
		}
	}
	return append(o, "actual_iterations", w.Plan.Timing.Iters, "experiment_name", "")
}

func (w *Writer) perIteration(m result.Measurement) object {
	s := result.SpreadOf(m.Overall.SamplesUS[w.Plan.Timing.Skip:])
	o := object{
		"skipped_iterations", w.Plan.Timing.Skip, "min_us", decimal(s.Min), "max_us", decimal(s.Max), "avg_us", decimal(s.Mean),
		"p50_us", decimal(s.P50), "p95_us", decimal(s.P95), "p99_us", decimal(s.P99), "stdev_us", decimal(s.Deviation),
		"cv_pct", decimal(s.VariationPercent()), "times_us", decimals(m.Overall.SamplesUS),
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
