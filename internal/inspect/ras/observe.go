package ras

import (
	"context"
	"errors"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Observe looks at the job twice, an interval apart, and passes record the second look and what is wrong with the job.
// With watch it goes on to record a look in every interval, until the job or ctx ends. If the second look fails, it
// records the first, with no findings.
//
// The findings are never nil, and Observe changes neither them nor the look once they are recorded.
// Observe reports whether the job ended after the first look, which is not an error.
func (c *Client) Observe(
	ctx context.Context, interval time.Duration, watch bool, record func(*Look, []result.Finding),
) (ended bool, err error) {
	previous, err := c.Look(ctx)
	if err != nil {
		return false, err
	}

	for first := true; first || watch; first = false {
		since := time.Now()
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}

		current, err := c.Look(ctx)
		if err != nil && first {
			record(previous, []result.Finding{})
		}
		switch {
		case err == nil:
		case c.jobEnded(ctx, err):
			return true, nil
		case !first && ctx.Err() != nil:
			return false, nil //nolint:nilerr // Being told to stop is how a watch ends.
		default:
			return false, err
		}

		record(current, Judge(previous, current, time.Since(since)))
		previous = current
	}
	return false, nil
}

// jobEnded reports whether a look failed because the job has ended. A job that ends during a reply cuts it off, which
// looks like a bad reply, so jobEnded gives the job time to exit and then sees whether anything still listens.
func (c *Client) jobEnded(ctx context.Context, lookErr error) bool {
	if errors.Is(lookErr, ErrNoJob) {
		return true
	}
	if ctx.Err() != nil {
		return false
	}

	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	time.Sleep(4 * retryEvery)
	s, err := c.connect(ctx)
	if err == nil {
		_ = s.Close()
	}
	return errors.Is(err, ErrNoJob)
}
