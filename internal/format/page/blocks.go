package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

// section is a part of the page with a heading, to which the list of contents links.
type section struct {
	ID, Title string
	Run       string // names the run, on a page that has several
	Blocks    []block
}

// block is one piece of a section. Exactly one field is set.
type block struct {
	Text     string
	Lead     string // a paragraph that introduces what follows
	Code     string
	Key      []cell // explains the shades and marks
	Legend   []legendEntry
	Table    *table
	Charts   []chart
	Findings []findingCard
	Grids    []grid
	Fold     *fold
}

// withoutEmpty removes the blocks that have nothing to show, and the folds that hold only such.
func withoutEmpty(blocks []block) []block {
	return slices.DeleteFunc(blocks, func(b block) bool {
		if b.Fold != nil {
			b.Fold.Blocks = withoutEmpty(b.Fold.Blocks)
			return len(b.Fold.Blocks) == 0
		}
		items := len(b.Key) + len(b.Legend) + len(b.Charts) + len(b.Findings) + len(b.Grids)
		return items == 0 && b.Table == nil && b.Text+b.Lead+b.Code == ""
	})
}

// fold holds blocks that are shown on a click, by a search for their text, and in print.
type fold struct {
	ID, Summary string
	Open        bool
	// ScreenOnly leaves it out of a print unless it is open.
	ScreenOnly bool
	Blocks     []block
}

// table has a heading for each column. The first cell of a row is that row's heading.
type table struct {
	Caption string
	// Class is prose if the cells hold words, and dense if there are very many columns.
	Class string
	Head  []string
	Rows  [][]cell
}

type cell struct {
	Text  string
	Shade shade
	Link  string // the ID of the element that it leads to
}

// shade is a judgement of a figure, and the name of its class in page.css.
type shade string

const (
	plain        shade = ""
	fine         shade = "ok"
	low          shade = "low"
	slow         shade = "slow"
	failed       shade = "failed"
	intermittent shade = "flaky"
	undecided    shade = "unsure"
	unjudged     shade = "unjudged"
	warned       shade = "warned"
)

// shadesWorstFirst orders the shades. Those before low are faults.
var shadesWorstFirst = []shade{failed, slow, intermittent, undecided, warned, low, unjudged, fine, plain}

var marks = map[shade]string{
	failed: "✕", slow: "▼", intermittent: "~", undecided: "?", warned: "!", low: "▽", unjudged: "°",
}

var meanings = map[shade]string{
	failed: "failed", slow: "slow", intermittent: "intermittent", undecided: "cannot tell", warned: "warning",
	low: "low, but passes", unjudged: "speed not judged", fine: "good",
}

// Mark returns the sign that tells the shade without colour.
func (s shade) Mark() string { return marks[s] }

func (s shade) order() int { return slices.Index(shadesWorstFirst, s) }

func (s shade) isFault() bool { return s.order() < low.order() }

func worseShade(a, b shade) shade { return shadesWorstFirst[min(a.order(), b.order())] }

// shaded makes a cell that starts with the shade's mark.
func shaded(s shade, text string) cell {
	return cell{Shade: s, Text: strings.TrimSpace(s.Mark() + " " + text)}
}

func keyOf(shades ...shade) block {
	var key []cell
	for _, s := range shades {
		key = append(key, cell{Shade: s, Text: meanings[s]})
	}
	return block{Key: key}
}

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].Text = text
	}
	return row
}

func paragraph(format string, args ...any) block { return block{Text: fmt.Sprintf(format, args...)} }

func folded(summary string, blocks ...block) block {
	return block{Fold: &fold{Summary: summary, Blocks: blocks}}
}

func newTable(caption string, head ...string) *table { return &table{Caption: caption, Head: head} }

func newProseTable(caption string, head ...string) *table {
	return &table{Caption: caption, Head: head, Class: "prose"}
}

// HasLongNames reports whether the headings of the rows must wrap on a phone.
func (t *table) HasLongNames() bool {
	const mostOnALine = 18
	return slices.ContainsFunc(t.Rows, func(row []cell) bool { return len(row[0].Text) > mostOnALine })
}

func (t *table) add(texts ...string) { t.Rows = append(t.Rows, cells(texts...)) }

func (t *table) addCells(row ...cell) { t.Rows = append(t.Rows, row) }

// block leaves out the columns in which no row has anything, and the whole table if it has no rows.
func (t *table) block() block {
	if len(t.Rows) == 0 {
		return block{}
	}
	for column := len(t.Head) - 1; column > 0; column-- {
		if slices.ContainsFunc(t.Rows, func(row []cell) bool { return row[column].Text != "" }) {
			continue
		}
		t.Head = slices.Concat(t.Head[:column], t.Head[column+1:])
		for i, row := range t.Rows {
			t.Rows[i] = slices.Delete(row, column, column+1)
		}
	}
	return block{Table: t}
}

// foldedAfter shows the table's first rows, and folds the others.
func (t *table) foldedAfter(shown int) []block {
	whole := t.block()
	if len(t.Rows) <= shown {
		return []block{whole}
	}
	rest := &table{Caption: t.Caption + ", continued", Class: t.Class, Head: t.Head, Rows: t.Rows[shown:]}
	t.Rows = t.Rows[:shown]
	return []block{whole, folded(human.Count(len(rest.Rows), "more row"), block{Table: rest})}
}

// joinFacts puts on one line the facts that are not empty.
func joinFacts(facts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return fact == "" }), " · ")
}

// ifKnown formats a figure, unless it is 0, which stands for one that was not measured.
func ifKnown[T comparable](value T, format func(T) string) string {
	var zero T
	if value == zero {
		return ""
	}
	return format(value)
}

func inUnit(figure float64, unit string) string { return human.Figure(figure) + " " + unit }

func formatChange(fraction float64) string { return fmt.Sprintf("%+.1f%%", 100*fraction) }

func formatShare(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }

// listRanks gives ranks in any order as ranges.
func listRanks(ranks []int) string { return human.Ranges(slices.Sorted(slices.Values(ranks))) }

// listHosts names all the hosts. It gives a few by their whole names, which a search can find, and more as ranges.
func listHosts(hosts []string) string {
	const mostByName, listWidth = 4, 4000
	if len(hosts) <= mostByName {
		return strings.Join(hosts, ", ")
	}
	return human.HostListWithin(hosts, listWidth)
}
