package page

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// measuringScript loads the page into a frame, and writes the JSON of a browserView for each of two widths.
const measuringScript = `<script>onload = () => {
	const frame = document.querySelector('iframe');
	const page = frame.contentDocument;
	const all = selector => [...page.querySelectorAll(selector)];
	const shown = selector => all(selector).filter(e => e.checkVisibility());
	const box = element => element.getBoundingClientRect();

	const views = [1280, 360].map(width => {
		frame.width = width;
		box(frame);
		return {
			Width: width,
			Overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
			SmallestTile: Math.min(...shown('.tiles i').map(e => Math.min(box(e).width, box(e).height))),
			SmallestLabel: Math.min(...shown('text').map(e => box(e).height).filter(height => height > 0)),
			Unreachable: shown('div').filter(e => getComputedStyle(e).overflowX == 'auto' && e.tabIndex < 0).length,
			CutRings: shown('.table a').filter(e => box(e).left - box(e.closest('.table')).left < 2).length,
			LostFocus: all('details > [id]').filter(e => !e.hasAttribute('tabindex')).length,
			Tiles: all('.tiles i.slow').filter(e => e.textContent).length,
			Curves: shown('polyline').filter(e => box(e).width > 200).length,
			Foreign: all('img, script, [onerror], [src]').length +
				all('[href]').filter(e => !page.getElementById(e.getAttribute('href').slice(1))).length,
			FirstHost: all('.grids a')[0].textContent,
		};
	});
	document.body.textContent = JSON.stringify(views).replace(/[<>&]/g, c => '\\u00' + c.charCodeAt(0).toString(16));
}</script>`

// browserView is the page as a browser laid it out. Lengths are in pixels.
type browserView struct {
	Width, Overflow, SmallestTile, SmallestLabel float64
	Unreachable                                  int // things that scroll, but not by keyboard
	CutRings                                     int // links whose table leaves no room for the mark of the focus
	LostFocus                                    int // sheets that do not take the focus from a link to them
	Tiles, Curves                                int // slow tiles with a mark, and lines that span their chart
	Foreign                                      int // scripts, anything fetched, and links that lead out of the page
	FirstHost                                    string
}

func viewInBrowser(t *testing.T, page string) []browserView {
	t.Helper()
	dir := t.ArtifactDir()
	testenv.WriteFile(t, filepath.Join(dir, "report.html"), page, 0o644)

	measured := measuringScript + `<body><iframe srcdoc="` + html.EscapeString(page) + `"></iframe>`
	path := filepath.Join(dir, "measured.html")
	testenv.WriteFile(t, path, measured, 0o644)

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	browser := exec.CommandContext(ctx, "chromium",
		"--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server",
		"--user-data-dir="+t.TempDir(), "--window-size=1280,900", "--dump-dom", "file://"+path)
	browser.Env = append(os.Environ(), "HOME="+t.TempDir())
	dom, err := browser.Output()
	if err != nil {
		t.Fatalf("chromium: %v", err)
	}

	var views []browserView
	_, body, _ := strings.Cut(string(dom), "<body>")
	if err := json.NewDecoder(strings.NewReader(body)).Decode(&views); err != nil {
		t.Fatalf("the script left no measurements: %v: %.500s", err, body)
	}
	return views
}

func TestAThousandHostsInABrowser(t *testing.T) {
	testenv.NeedCommand(t, "chromium")
	const markup = `"><img onerror=x></title><script>`
	fleet := checkReport(1000, 4, func(host int) string {
		if host < 2 {
			return fmt.Sprint(markup, host)
		}
		return fmt.Sprintf("a_name_of_thirty_four_letters_%04d", host)
	})
	page := render(t, sweepReport(360), sweepReport(240), fleet, soakReport(markup), explainReport())
	if len(page) > 3<<20 {
		t.Errorf("the page has %d bytes, want at most 3 MiB", len(page))
	}

	for _, view := range viewInBrowser(t, page) {
		if view.SmallestTile < 12 || view.SmallestLabel < 12 {
			t.Errorf("a tile or a label has under 12 pixels: %+v", view)
		}
		want := browserView{
			Width: view.Width, SmallestTile: view.SmallestTile, SmallestLabel: view.SmallestLabel,
			Tiles: 25, Curves: 11, FirstHost: markup + "1",
		}
		if view != want {
			t.Errorf("the page is %+v, want %+v", view, want)
		}
	}
}
