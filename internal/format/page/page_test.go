package page

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// checked is the real judge's verdict on a made-up fleet, in which every 41st host is slow on one rail.
func checked(t testing.TB, hosts, rails int, name func(int) string) *result.Report {
	run := &result.Report{Status: result.Failed, Command: "check", Backend: "nccl", Check: &result.Check{Tolerance: 0.15, Bytes: 1 << 28}}
	for rank := range hosts * rails {
		run.Ranks = append(run.Ranks, result.Rank{Rank: rank, Host: name(rank / rails)})
	}
	random := rand.New(rand.NewPCG(1, 1))
	measure := func(round []judge.Trial) (outcomes []judge.Outcome, _ error) {
		for _, trial := range round {
			o := judge.Outcome{Bandwidth: 48 + random.NormFloat64(), LatencyUS: 12}
			for _, rank := range trial.Ranks {
				if trial.Stage == result.StageRail && rank%(41*rails) == rails+1 {
					o.Bandwidth = 24
				}
			}
			outcomes = append(outcomes, o)
		}
		return outcomes, nil
	}
	if err := judge.Run(run.Ranks, judge.Options{Tolerance: 0.15, GPUs: true}, measure, func(v *judge.Verdict) {
		run.Check.Stages, run.Findings = v.Stages, v.Findings()
	}); err != nil {
		t.Fatal(err)
	}
	return run
}

func swept(peak float64) *result.Report {
	run := &result.Report{Status: result.OK, Command: "all_reduce", Backend: "nccl"}
	for i := range 56 {
		size := int64(8) << (i / 2)
		us := 12 + float64(size)/peak/(1e3+float64(40*(i%2)))
		run.Results = append(run.Results, result.Row{Collective: "all_reduce", Type: "float", Op: "sum", Root: -1, InPlace: i%2 == 1,
			Bytes: size, TimeUS: us, BusBW: float64(size) / us / 1e3})
	}
	return run
}

func soaked(message string) *result.Report {
	s := &result.Soak{Seconds: 7200, Operations: 1e6, Events: []result.SoakEvent{{AtSeconds: 3600, Kind: "stall", Message: message}},
		Cases: []result.SoakCase{{Collective: "all_reduce", Bytes: 1 << 20, Operations: 1e6, P50US: 40, P99US: 50, P999US: 90, MaxUS: 2e6}}}
	for i := range result.MaxSoakPoints {
		s.Timeline = append(s.Timeline, result.SoakPoint{StartSeconds: float64(30 * i), Seconds: 30, BusBW: 40 + math.Sin(float64(i)), MaxUS: 90, TemperatureC: 50 + i/10})
	}
	return &result.Report{Status: result.OK, Command: "soak", Backend: "nccl", Soak: s}
}

func render(t testing.TB, runs ...*result.Report) string {
	var files []runfile.File
	for i, run := range runs {
		files = append(files, runfile.File{Name: fmt.Sprintf("run%d.json", i), Runs: []*result.Report{run}})
	}
	var out bytes.Buffer
	if err := Write(&out, files); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTheVerdict(t *testing.T) {
	cut := swept(100)
	cut.Status = result.Interrupted
	for want, runs := range map[string][]*result.Report{
		`"good">Passed<`: {swept(100)},
		`"doubt">Passed in 2 of 2 runs, but run1.json is slower than run0.json<`: {swept(100), swept(50)},
		`"doubt">Cut short in 1 of 2 runs<`:                                      {swept(100), cut},
		`"bad">Failed in 1 of 2 runs: 1 host at fault (n1)<`:                     {cut, checked(t, 4, 2, func(i int) string { return fmt.Sprint("n", i) })},
	} {
		if got := regexp.MustCompile(`<body>\s*<h1 class=(.*)`).FindStringSubmatch(render(t, runs...)); got == nil || !strings.HasPrefix(got[1], want) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

// probe measures the page as the browser laid it out.
const probe = `<script>onload = () => {
	const all = s => [...document.querySelectorAll(s)], box = e => e.getBoundingClientRect();
	document.body.textContent = JSON.stringify({
		Overflow: Math.max(...all('html, .row > div').map(e => e.scrollWidth - e.clientWidth)),
		HeatTop: box(all('.tiles')[0]).top, HeatHeight: box(all('.tiles')[0]).height,
		Tiles: all('.tiles i').length, RedTiles: all('.tiles i').filter(e => getComputedStyle(e).backgroundColor == 'rgb(209, 67, 47)').length,
		SmallestTile: Math.min(...all('.tiles i').map(e => Math.min(box(e).width, box(e).height))),
		Curves: all('polyline').filter(e => box(e).width > 300).length,
		Foreign: all('img, [onerror], [src], [href]').length + all('script').length - 1 + performance.getEntriesByType('resource').length,
		FirstHost: all('.tiles span')[0].textContent,
	}).replace(/[<>&]/g, c => '\\u00' + c.charCodeAt(0).toString(16));
}</script>`

func TestAThousandHostsInABrowser(t *testing.T) {
	testenv.NeedCommand(t, "chromium")
	const markup = `"><img onerror=x></title><script>`
	fleet := checked(t, 1000, 8, func(i int) string {
		if i < 2 {
			return fmt.Sprint(markup, i)
		}
		return fmt.Sprintf("gpu-%04d", i)
	})
	html := render(t, swept(360), swept(240), fleet, soaked(markup))
	if len(html) > 500<<10 {
		t.Errorf("the page has %d bytes", len(html))
	}
	dir := t.ArtifactDir()
	testenv.WriteFile(t, filepath.Join(dir, "report.html"), html, 0o644)
	// The page's own policy would stop the probe.
	testenv.WriteFile(t, filepath.Join(dir, "probed.html"), regexp.MustCompile(`<meta http-equiv.*`).ReplaceAllLiteralString(html, probe), 0o644)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	browser := exec.CommandContext(ctx, "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--disable-background-networking",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--user-data-dir="+t.TempDir(), "--window-size=1280,900", "--dump-dom", "file://"+filepath.Join(dir, "probed.html"))
	browser.Env = append(os.Environ(), "HOME="+t.TempDir())
	dom, err := browser.Output()
	_, measured, _ := strings.Cut(string(dom), "<body>")
	var got struct {
		Overflow, HeatTop, HeatHeight, SmallestTile float64
		Tiles, RedTiles, Curves, Foreign            int
		FirstHost                                   string
	}
	if err != nil || json.NewDecoder(strings.NewReader(measured)).Decode(&got) != nil {
		t.Fatalf("chromium: %v: %.500s", err, measured)
	}
	if got.Overflow > 0 || got.HeatTop > 900 || got.HeatHeight > 500 || got.SmallestTile < 12 ||
		got.Tiles != 1000 || got.RedTiles != 25 || got.Curves != 11 || got.Foreign != 0 || got.FirstHost != markup+"0" {
		t.Errorf("got %+v", got)
	}
}

// Whatever the readers accept can be compared and drawn.
func FuzzWrite(f *testing.F) {
	small := swept(1)
	small.Results = small.Results[:3]
	small.Soak, small.Check = soaked("x").Soak, checked(f, 2, 2, func(i int) string { return fmt.Sprint(i) }).Check
	small.Schema, small.Soak.Timeline = result.Schema, small.Soak.Timeline[:2]
	seed, _ := json.Marshal(small)
	f.Add(seed)
	f.Add([]byte(`{"schema":1,"status":"ok","check":{"stages":[{"median":1e308,"scores":[{"host":"a"},{}]}]},"soak":{"seconds":-1,"timeline":[{"busbw":1e308},{"busbw":-1}]}}`))
	f.Add([]byte("8 2 float sum -1 1.0 0.01 0.01 0 1.0 0.01 0.01 0"))
	path := filepath.Join(f.TempDir(), "run")
	f.Fuzz(func(t *testing.T, content []byte) {
		testenv.WriteFile(t, path, string(content), 0o600)
		if file, err := runfile.Load(path); err == nil {
			if err := Write(io.Discard, []runfile.File{file, file}); err != nil {
				t.Fatal(err)
			}
		}
	})
}
