package prometheus

import (
	"bytes"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// scrape reads a run back with node-exporter's own parser, and gives each metric's values by one label.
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
	run := &result.Report{Status: result.Failed, ExitCode: 7, Soak: &result.Soak{Cases: []result.SoakCase{{Bytes: 8, P50US: 1}}}}
	for _, us := range []float64{1, 8, 2} {
		run.Results = append(run.Results, result.Row{Bytes: 8000, TimeUS: us, BusBW: 8 / us, Wrong: new(int64(1))})
	}
	run.Results = append(run.Results, result.Row{Bytes: 16})
	got := scrape(t, run, "bytes")
	for name, want := range map[string]float64{"time_seconds": 2e-6, "busbw_bytes_per_second": 4e9, "wrong_elements": 3} {
		if values := got["ncclrun_"+name]["8000"]; len(values) != 1 || values[0] != want {
			t.Errorf("%s is %v, want %g", name, values, want)
		}
	}
	if got["ncclrun_wrong_elements"]["16"] != nil || got["ncclrun_success"][""][0] != 0 || len(got["ncclrun_soak_time_seconds"]["8"]) != 4 {
		t.Errorf("got %v", got)
	}
}

func TestAnyHostNameStaysOneLabel(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{`"`, `\`, "\n", "} 1\nup{", "n", "\xff", "é", "\r", ","}), 1, 6)
	rapid.Check(t, func(r *rapid.T) {
		host := strings.Join(pieces.Draw(r, "name"), "")
		got := scrape(r, &result.Report{
			Ranks:    []result.Rank{{Host: host}, {Host: "good"}},
			Findings: []result.Finding{{Severity: result.Error, Hosts: []string{host}}},
			Check:    &result.Check{Stages: []result.Stage{{Name: result.StageRail, Scores: []result.Score{{Host: host, Bandwidth: 2}}}}},
		}, "host")
		host = strings.ToValidUTF8(host, "\uFFFD")
		if blamed := got["ncclrun_host_at_fault"]; len(blamed) != 2 || len(blamed[host]) != 1 || blamed[host][0] != 1 || blamed["good"][0] != 0 ||
			got["ncclrun_check_score_bytes_per_second"][host][0] != 2e9 || got["up"] != nil {
			r.Fatalf("got %v", got)
		}
	})
}
