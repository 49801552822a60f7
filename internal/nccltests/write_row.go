package nccltests

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

func (w *Writer) writeRow(text *bytes.Buffer, pair rowPair) {
	row := pair.inPlace.Overall
	op := operatorName(pair.inPlace.Case)
	fmt.Fprintf(text, "%12d  %12d  %8s  %6s  %6d", row.Bytes, row.Count, row.Type, op, row.Root)
	w.writeFigures(text, pair.outOfPlace)
	w.writeFigures(text, pair.inPlace)
	if w.Timestamps {
		fmt.Fprintf(text, "%21s", time.Now().Format(time.DateTime))
	}
	text.WriteByte('\n')

	WriteTraffic(text, w.Variables, pair.outOfPlace)
	WriteTraffic(text, w.Variables, pair.inPlace)
}

// operatorName returns the redop column. As in nccl-tests, sendrecv shows an operator and hypercube shows nothing.
func operatorName(c plan.Case) string {
	switch {
	case c.Collective.Reduces() || c.Collective == plan.SendRecv:
		return c.Op.String()
	case c.Collective == plan.Hypercube:
		return ""
	}
	return result.NoOp
}

// writeFigures writes the columns of one placement.
func (w *Writer) writeFigures(text *bytes.Buffer, m result.Measurement) {
	row := m.Overall
	fmt.Fprintf(text, "  %s  %s  %s", fit(w.shownTime(m), 7), fit(row.AlgBW, 6), fit(row.BusBW, 6))
	if row.Wrong != nil {
		fmt.Fprintf(text, "  %6.6g", float64(*row.Wrong))
	} else {
		text.WriteString("    N/A")
	}

	if w.Plan.Timing.PerIter {
		s := w.spread(m)
		fmt.Fprintf(text, "  %s  %s  %s  %s", fit(s.Min, 7), fit(s.Max, 7), fit(s.P99, 7), fit(s.VariationPercent(), 7))
	}
}

// shownTime returns the time column, in microseconds.
func (w *Writer) shownTime(m result.Measurement) float64 {
	if w.CPUTime {
		return m.EnqueueUS
	}
	return m.Overall.TimeUS
}

// spread summarises the times of single iterations, leaving out those that -K skips.
func (w *Writer) spread(m result.Measurement) result.Spread {
	return result.SpreadOf(m.Overall.SamplesUS[w.Plan.Timing.Skip:])
}

// fit formats a value in exactly width characters, with up to two decimals or, if it is too large, with an exponent.
func fit(value float64, width int) string {
	for decimals := 2; decimals >= 0; decimals-- {
		if text := fmt.Sprintf("%*.*f", width, decimals, value); len(text) == width {
			return text
		}
	}
	return fmt.Sprintf("%*.*e", width, width-len("1.e+00"), value)
}

// WriteTraffic prints what each rank of an alltoallv sent and received, if the variables ask for that.
func WriteTraffic(out io.Writer, variables Variables, m result.Measurement) {
	c := m.Case
	if !variables.PrintSummary || c.Collective != plan.AllToAllV {
		return
	}

	width := int64(c.Type.Size())
	var mode string
	if matrix := c.Traffic.Matrix; matrix != nil {
		mode = fmt.Sprintf("matrix nranks=%d matrix_dim=%d scale=%.3f", c.Ranks, len(matrix), variables.MatrixScale)
	} else {
		total := c.Count * width * int64(c.Ranks)
		mode = fmt.Sprintf("generated nranks=%d total_bytes=%d spread=%.3f", c.Ranks, total, c.Traffic.Spread)
	}
	fmt.Fprintf(out, "# NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY: mode=%s time_usec=%.2f\n", mode, m.Overall.TimeUS)

	for rank := range c.Ranks {
		sent, received := c.Totals(rank)
		algBW := float64(max(sent, received)*width) / 1e3 / m.Overall.TimeUS
		busBW := algBW * c.Collective.BusFactor(c.Ranks)
		fmt.Fprintf(out, "#   rank=%d send_bytes=%d recv_bytes=%d alg_bw=%.2f bus_bw=%.2f\n",
			rank, sent*width, received*width, algBW, busBW)
	}
}
