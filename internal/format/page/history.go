package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncclrun/ncclrun/internal/format/history"
	"github.com/ncclrun/ncclrun/internal/format/runfile"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// This file shows how a check stands beside its past, and draws figures over the nights.

// shownTrends is the most charts of one kind that are not folded.
const shownTrends = 3

// judgeLatest holds the latest check to its past. It is nil if there is no earlier check.
func judgeLatest(h *history.History) *history.Judgement {
	latest := h.LatestCheck()
	if latest < 0 || !slices.ContainsFunc(h.Nights[:latest], func(n history.Night) bool { return n.IsCheck() }) {
		return nil
	}
	past := history.Judge(h, latest, history.Options{})

	// The page is no gate, so a past that is too short is only noted. The run's own flaws are shown with the run.
	var findings []result.Finding
	for _, finding := range past.Findings {
		if finding.Kind == history.TooLittlePast || finding.Kind == history.UnsoundRun {
			past.Notes = append(past.Notes, finding.Message)
		} else {
			findings = append(findings, finding)
		}
	}
	past.Findings = findings
	return past
}

func savedJudgement(r *result.Report) *history.Judgement {
	return decodeSection[history.Judgement](r.History)
}

func describePast(j *history.Judgement) string {
	return fmt.Sprintf("held to %s: %s", human.Count(j.Nights, "earlier check"), j.Coverage.Summary())
}

func historySections(h *history.History, past *history.Judgement) []section {
	if past == nil {
		return nil
	}
	judged := &run{Report: &result.Report{Findings: past.Findings}}
	blocks := []block{paragraph("%s was %s.", past.Run, describePast(past))}
	blocks = slices.Concat(blocks, findingCards(judged), drawDeclines(h, past.Declines), tabulateJudgement(past))
	for _, note := range past.Notes {
		blocks = append(blocks, paragraph("Note: %s", note))
	}
	return []section{
		{Title: "History", Blocks: blocks},
		{Title: "Nights", Blocks: slices.Concat(hostsByNight(h, past.Declines), drawFleetTrends(h))},
	}
}

// tabulateJudgement lists what moved, what changed in the set-up, and what was left out.
func tabulateJudgement(j *history.Judgement) []block {
	shifts := func(caption string, all []history.Shift) []block {
		t := newProseTable(caption, "part", "stage", "change", "before", "after", "shape", "since", "beside")
		for _, s := range all {
			t.add(nameShifted(s), s.Title, formatChange(s.Change), inUnit(s.Before, s.Unit), inUnit(s.After, s.Unit),
				string(s.Shape), formatDate(s.Since), listChanges(s.Beside))
		}
		return t.foldedAfter(shownRows)
	}
	changes := newProseTable("Changes of set-up, latest first", "since", "what", "before", "after")
	for _, c := range slices.Backward(j.Changes) {
		changes.add(formatDate(c.Since), c.What, c.Before, c.After)
	}
	blocks := slices.Concat(shifts("Behind their own past", j.Declines), shifts("Steps of the whole fleet", j.Steps),
		changes.foldedAfter(shownRows))

	if len(j.NewHosts) > 0 {
		blocks = append(blocks, paragraph("Too new to judge: %s", listHosts(j.NewHosts)))
	}
	if len(j.GoneHosts) > 0 {
		blocks = append(blocks, paragraph("Gone since the night before: %s", listHosts(j.GoneHosts)))
	}
	if len(j.LeftOut) > 0 {
		summary := "No part of the past: " + human.Count(len(j.LeftOut), "file")
		blocks = append(blocks, folded(summary, listSkipped(j.LeftOut)))
	}
	return blocks
}

func listSkipped(skipped []runfile.Skipped) block {
	t := newProseTable("", "file", "reason")
	for _, s := range skipped {
		t.add(s.Name, s.Reason)
	}
	return t.block()
}

func nameShifted(s history.Shift) string {
	if s.Part == nil {
		return cmp.Or(s.Host, "the fleet")
	}
	if s.Part.Kind == result.PartHost {
		return s.Part.Title()
	}
	return joinFacts(s.Host, s.Part.Title())
}

func listChanges(changes []history.Change) string {
	var texts []string
	for _, change := range changes {
		texts = append(texts, change.String())
	}
	return strings.Join(texts, "; ")
}

// trend is one figure over the nights.
type trend struct {
	title, unit string
	points      []history.Point
}

// drawDeclines charts the parts that fell furthest behind.
func drawDeclines(h *history.History, declines []history.Shift) []block {
	const mostCharts = 12
	var trends []trend
	for _, s := range declines[:min(len(declines), mostCharts)] {
		if s.Series >= 0 {
			title := joinFacts(nameShifted(s), s.Title)
			trends = append(trends, trend{title: title, unit: s.Unit, points: h.Series[s.Series].Points})
		}
	}
	return drawTrends(h, trends)
}

// drawFleetTrends charts the median of each kind of stage, the network's first.
func drawFleetTrends(h *history.History) []block {
	kindOf := func(s history.Series) [2]string { return [2]string{s.Measure.Stage, s.Measure.Variant} }
	var trends []trend
	for _, alike := range grouping.By(h.Series, kindOf) {
		byNight := make([][]float64, len(h.Nights))
		for _, series := range alike {
			for _, point := range series.Points {
				byNight[point.Night] = append(byNight[point.Night], float64(point.Value))
			}
		}

		measure := alike[0].Measure
		ofAllRails := strings.TrimSuffix(measure.Title(), fmt.Sprint(" ", measure.Rail))
		t := trend{title: "Median: " + ofAllRails, unit: measure.Unit()}
		for night, values := range byNight {
			if len(values) > 0 {
				t.points = append(t.points, history.Point{Night: int32(night), Value: float32(result.Median(values))})
			}
		}
		if measure.Stage == result.StageRail {
			trends = slices.Insert(trends, 0, t)
		} else {
			trends = append(trends, t)
		}
	}
	return drawTrends(h, trends)
}

// drawTrends gives a chart for each trend, with the changes of set-up marked, and one table of all their figures.
func drawTrends(h *history.History, trends []trend) []block {
	trends = slices.DeleteFunc(trends, func(t trend) bool { return len(t.points) < 2 })
	if len(trends) == 0 {
		return nil
	}
	timeOf := func(night int) float64 { return float64(h.Nights[night].Started.Unix()) }
	var events []mark
	for i, night := range h.Nights {
		if len(night.Changes) > 0 {
			events = append(events, mark{X: timeOf(i), Text: listChanges(night.Changes)})
		}
	}

	figures := newTable("Latest first", "night")
	rows := make([][]cell, len(h.Nights))
	var charts []chart
	for column, t := range trends {
		figures.Head = append(figures.Head, t.title+"\n"+t.unit)
		var data dataLine
		for _, point := range t.points {
			data.marks = append(data.marks, mark{X: timeOf(int(point.Night)), Y: float64(point.Value)})
			if rows[point.Night] == nil {
				rows[point.Night] = make([]cell, 1+len(trends))
				rows[point.Night][0].Text = formatTime(h.Nights[point.Night].Started)
			}
			rows[point.Night][1+column].Text = human.Figure(float64(point.Value))
		}
		first, last := data.marks[0].X, data.marks[len(data.marks)-1].X
		within := slices.DeleteFunc(slices.Clone(events), func(e mark) bool { return e.X < first || e.X > last })
		dates := dateScale(h.Nights[t.points[0].Night].Started.Location())
		charts = append(charts, drawChart(t.title+", in "+t.unit, dates, closeScale, []dataLine{data}, within))
	}
	for _, row := range slices.Backward(rows) {
		if row != nil {
			figures.addCells(row...)
		}
	}

	shown := min(len(charts), shownTrends)
	blocks := []block{{Charts: charts[:shown]}}
	if len(events) > 0 {
		blocks = append(blocks, paragraph("A dotted line is a change of set-up."))
	}
	if len(charts) > shown {
		blocks = append(blocks, folded(human.Count(len(charts)-shown, "more chart"), block{Charts: charts[shown:]}))
	}
	all := folded("The charts' figures, as a table", figures.block())
	all.Fold.ScreenOnly = true
	return append(blocks, all)
}

func formatDate(t time.Time) string { return t.Format(time.DateOnly) }
