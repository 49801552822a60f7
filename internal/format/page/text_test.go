package page

import (
	"html"
	"regexp"
	"strings"
	"testing"
)

var (
	hiddenPattern = regexp.MustCompile(`(?s)<head>.*?</head>|<title>.*?</title>`)
	cellPattern   = regexp.MustCompile(`<t[dh]( [^>]*)?>`)
	tagPattern    = regexp.MustCompile(`<[^>]*>`)
)

// textOf gives what a search of the page can find, with single spaces, and a bar before each cell of a table.
func textOf(page string) string {
	page = hiddenPattern.ReplaceAllString(page, "")
	page = cellPattern.ReplaceAllString(page, " | ")
	page = tagPattern.ReplaceAllString(page, " ")
	return strings.Join(strings.Fields(html.UnescapeString(page)), " ")
}

// wantText checks that the page has the texts, in this order.
func wantText(t *testing.T, page string, texts ...string) {
	t.Helper()
	rest := textOf(page)
	for _, text := range texts {
		_, after, found := strings.Cut(rest, text)
		if !found {
			t.Fatalf("the page lacks %q in what follows the texts before it:\n%.3000s", text, rest)
		}
		rest = after
	}
}
