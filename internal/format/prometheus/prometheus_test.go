package prometheus

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// scrape reads a run back with node-exporter's own parser, and returns each metric's values, keyed by one label.
func scrape(t rapid.TB, run *result.Report, label string) map[string]map[string][]float64 {
	var text bytes.Buffer
	if err := Write(&text, run); err != nil {
		t.Fatal(err)
	}

	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(&text)
	if err != nil {
		t.Fatal(err)
	}

	values := map[string]map[string][]float64{}
	for name, family := range families {
		values[name] = map[string][]float64{}
		for _, m := range family.GetMetric() {
			key := ""
			for _, pair := range m.GetLabel() {
				if pair.GetName() == label {
					key = pair.GetValue()
				}
			}
			values[name][key] = append(values[name][key], m.GetGauge().GetValue())
		}
	}
	return values
}

func TestCyclesGiveOneSeriesInBaseUnits(t *testing.T) {
	soak := &result.Soak{Cases: []result.SoakCase{{Bytes: 8, P50US: 1}}}
	run := &result.Report{Status: result.Failed, ExitCode: 7, Soak: soak}
	for _, us := range []float64{1, 8, 2} {
		run.Results = append(run.Results, result.Row{Bytes: 8000, TimeUS: us, BusBW: 8 / us, Wrong: new(int64(1))})
	}
	run.Results = append(run.Results, result.Row{Bytes: 16}) // It was not checked.

	got := scrape(t, run, "bytes")
	for _, c := range []struct {
		metric, bytes string
		want          []float64
	}{
		{metric: "ncclrun_time_seconds", bytes: "8000", want: []float64{2e-6}},
		{metric: "ncclrun_busbw_bytes_per_second", bytes: "8000", want: []float64{4e9}},
		{metric: "ncclrun_wrong_elements", bytes: "8000", want: []float64{3}},
		{metric: "ncclrun_wrong_elements", bytes: "16", want: nil},
		{metric: "ncclrun_success", want: []float64{0}},
		{metric: "ncclrun_soak_time_seconds", bytes: "8", want: []float64{1e-6, 0, 0, 0}},
	} {
		if values := got[c.metric][c.bytes]; !cmp.Equal(values, c.want) {
			t.Errorf("%s with bytes=%q is %v, want %v", c.metric, c.bytes, values, c.want)
		}
	}
}

func TestAnyHostNameStaysOneLabel(t *testing.T) {
	piece := rapid.SampledFrom([]string{`"`, `\`, "\n", "} 1\nup{", "n", "\xff", "é", "\r", ","})
	rapid.Check(t, func(t *rapid.T) {
		host := strings.Join(rapid.SliceOfN(piece, 1, 6).Draw(t, "name"), "")
		stage := result.Stage{Name: result.StageRail, Scores: []result.Score{{Host: host, Bandwidth: 2}}}
		got := scrape(t, &result.Report{
			Ranks:    []result.Rank{{Host: host}, {Host: "good"}},
			Findings: []result.Finding{{Severity: result.Error, Hosts: []string{host}}},
			Check:    &result.Check{Stages: []result.Stage{stage}},
		}, "host")

		label := strings.ToValidUTF8(host, "\uFFFD")
		for name, want := range map[string]map[string][]float64{
			"ncclrun_host_at_fault":                {label: {1}, "good": {0}},
			"ncclrun_check_score_bytes_per_second": {label: {2e9}},
			"up":                                   nil,
		} {
			if diff := cmp.Diff(want, got[name]); diff != "" {
				t.Errorf("%s (-want +got):\n%s", name, diff)
			}
		}
	})
}
