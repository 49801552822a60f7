package ras

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Status is Observe for a caller that holds the report.
func Status(ctx context.Context, c *Client, interval time.Duration, watch bool, out io.Writer, r *result.Report) error {
	ended, err := c.Observe(ctx, interval, watch, func(look *Look, findings []result.Finding) {
		r.RAS, r.Findings = &look.RAS, findings
		Print(out, look, findings)
	})
	if ended {
		r.Note("The job ended while it was watched.")
		_, err = fmt.Fprintln(out, "The job has ended.")
	}
	return err
}
