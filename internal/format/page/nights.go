package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// This file draws hosts by night.

const (
	nightsPerTable = 31
	// maxNightCells is the most cells in the tables of hosts by night, each of which takes about 20 bytes.
	maxNightCells = 400_000
)

// hostsByNight has a row for each host and a column for each check. The latest nights come first.
func hostsByNight(h *history.History, declines []history.Shift) []block {
	var nights []*history.Night
	for i := range slices.Backward(h.Nights) {
		if h.Nights[i].IsCheck() {
			nights = append(nights, &h.Nights[i])
		}
	}
	hosts := h.Hosts()
	if len(nights) < 2 || len(hosts) == 0 {
		return nil
	}

	decliningSince := map[string]time.Time{}
	for _, decline := range slices.Backward(declines) {
		decliningSince[decline.Host] = decline.Since
	}
	key := checkKey()
	key.Key[slices.IndexFunc(key.Key, func(c cell) bool { return c.Shade == low })].Text = "passes, but is losing speed"
	blocks := []block{
		paragraph("Each figure is the host's worst score of that night, as a percentage of what good hosts reached. " +
			"An empty cell means that the host took no part."),
		key,
	}
	if most := max(maxNightCells/len(hosts), nightsPerTable); len(nights) > most {
		blocks = append(blocks, paragraph("Only the latest %d of %d checks are here.", most, len(nights)))
		nights = nights[:most]
	}

	var older []block
	for i, span := range slices.Collect(slices.Chunk(nights, nightsPerTable)) {
		t := tabulateNights(hosts, span, decliningSince)
		if i == 0 {
			blocks = append(blocks, t.foldedAfter(shownRows)...)
			continue
		}
		older = append(older, folded(describeSpan(span), block{Table: t}))
	}
	if len(older) > 0 {
		all := folded(human.Count(len(nights)-nightsPerTable, "older night"), older...)
		all.Fold.ScreenOnly = true
		blocks = append(blocks, all)
	}
	return blocks
}

func describeSpan(nights []*history.Night) string {
	return formatDate(nights[0].Started) + " back to " + formatDate(nights[len(nights)-1].Started)
}

// tabulateNights puts first the hosts whose last fault or decline is latest, and then those that are lowest of late.
func tabulateNights(hosts []string, nights []*history.Night, decliningSince map[string]time.Time) *table {
	t := &table{Caption: "Hosts by night, " + describeSpan(nights), Class: "dense", Head: []string{"host"}}
	type hostRow struct {
		cells     []cell
		lastFault int
		share     float64
	}
	for _, night := range nights {
		t.Head = append(t.Head, night.Started.Format("Jan\n2"))
	}

	const recentNights = 7
	var rows []hostRow
	for _, name := range hosts {
		row := hostRow{cells: append(cells(name), make([]cell, len(nights))...), lastFault: len(nights)}
		var shares []float64
		for i, night := range nights {
			at, tookPart := slices.BinarySearchFunc(night.Hosts, name, func(h history.HostNight, name string) int {
				return strings.Compare(h.Host, name)
			})
			if !tookPart {
				continue
			}
			since, declines := decliningSince[name]
			row.cells[1+i] = nightCell(night.Hosts[at], declines && !night.Started.Before(since))
			if s := row.cells[1+i].Shade; s.isFault() || s == low {
				row.lastFault = min(row.lastFault, i)
			}
			shares = append(shares, float64(night.Hosts[at].Share))
		}
		if len(shares) > 0 {
			row.share = result.Median(shares[:min(len(shares), recentNights)])
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b hostRow) int {
		return cmp.Or(cmp.Compare(a.lastFault, b.lastFault), cmp.Compare(a.share, b.share))
	})
	for _, row := range rows {
		t.addCells(row.cells...)
	}
	return t
}

// nightCell has no space after its mark, so that a month fits on a page.
func nightCell(host history.HostNight, isDeclining bool) cell {
	s := unjudged
	if host.Grade != "" {
		s = shadeOf(host.Grade, 0, 0, 0)
	}
	switch {
	case s.isFault():
	case host.AtFault:
		s = failed
	case isDeclining:
		s = low
	}
	percent := ifKnown(host.Share, func(share float32) string { return fmt.Sprintf("%.0f", 100*share) })
	return cell{Shade: s, Text: s.Mark() + percent}
}
