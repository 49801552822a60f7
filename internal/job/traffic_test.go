package job

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

// Traffic is what all ranks send, from the end of a job's set-up. It counts as n log n if, divided by n log2(n), it is
// within the limits below at each size, and grows by at most mostGrowth from one size to the next.
// Quadratic traffic would grow by 2.8.
const (
	mostMessages = 16
	mostBytes    = 256
	mostGrowth   = 1.5
)

// trafficSizes are small because one process here decodes what every rank learns of every other in the set-up.
var trafficSizes = []int{24, 96}

// trafficTimeout is short because each look of each watchdog takes real time to simulate.
const trafficTimeout = 400 * time.Millisecond

// WantNLogN checks the traffic that measure gives for each size of job. It is exported for package job_test.
func WantNLogN(t *testing.T, measure func(size int) memory.Traffic) {
	t.Helper()
	var messages, bytes []int
	for _, size := range trafficSizes {
		traffic := measure(size)
		t.Logf("%d ranks: %+v", size, traffic)
		messages = append(messages, traffic.Messages)
		bytes = append(bytes, traffic.Bytes)
	}
	wantWithin(t, "messages", messages, mostMessages)
	wantWithin(t, "bytes", bytes, mostBytes)
}

// wantWithin checks a count for each of trafficSizes.
func wantWithin(t *testing.T, what string, counts []int, limit float64) {
	t.Helper()
	previous := math.Inf(1)
	for i, size := range trafficSizes {
		factor := float64(counts[i]) / (float64(size) * math.Log2(float64(size)))
		if most := min(limit, mostGrowth*previous); factor > most {
			t.Errorf("%d ranks sent %d %s, or %.1f n log n; want at most %.1f n log n",
				size, counts[i], what, factor, most)
		}
		previous = factor
	}
}

// countedCluster is a cluster that counts its traffic from a chosen moment.
type countedCluster struct {
	cluster
	before memory.Traffic
}

func newCountedCluster(size int) *countedCluster {
	c := &countedCluster{cluster: cluster{size: size}}
	c.configure = func(_ int, config *Config) { config.Timeout = trafficTimeout }
	return c
}

// whenQuiet calls do on rank 0 at a moment when no message is on its way. Every process calls it.
// Simulated time passes only while all goroutines wait.
func whenQuiet(j *Job, do func()) {
	time.Sleep(time.Millisecond)
	if j.World.Rank() == 0 {
		do()
	}
	time.Sleep(time.Millisecond)
}

func (c *countedCluster) startCounting() { c.before = c.network.Total() }

func (c *countedCluster) counted() memory.Traffic {
	total := c.network.Total()
	return memory.Traffic{Messages: total.Messages - c.before.Messages, Bytes: total.Bytes - c.before.Bytes}
}

// ranksBelow lists the ranks from 0 up to end, which is left out.
func ranksBelow(end int) (ranks []int) {
	for rank := range end {
		ranks = append(ranks, rank)
	}
	return ranks
}

func TestTrafficOfExchanges(t *testing.T) {
	ctx := context.Background()
	const allGather = "all-gather"
	exchanges := []struct {
		name string
		call func(*Job) error
	}{
		{"barrier", func(j *Job) error { return j.Team().Barrier(ctx) }},
		{"reduce", func(j *Job) error { return j.Team().Sum(ctx, []float64{1, 2}) }},
		{"broadcast", func(j *Job) error {
			_, err := exchange.Broadcast(ctx, j.Team(), 1, "some text")
			return err
		}},
		{"gather", func(j *Job) error {
			_, err := exchange.Gather(ctx, j.Team(), "some text")
			return err
		}},
		{allGather, func(j *Job) error {
			_, err := j.Team().AllGather(ctx, []byte{1})
			return err
		}},
		{"agreement on a failure of every rank", func(j *Job) error {
			if j.Agree(errors.New("it broke")) == nil {
				return errors.New("the failure was lost")
			}
			return nil
		}},
	}

	// Starting a job costs more than these exchanges do, so one job of each size runs them all.
	traffic := map[int][]memory.Traffic{}
	for _, size := range trafficSizes {
		c := newCountedCluster(size)
		c.run(t, func(j *Job) error {
			for _, e := range exchanges {
				whenQuiet(j, c.startCounting)
				if err := e.call(j); err != nil {
					return err
				}
				whenQuiet(j, func() { traffic[size] = append(traffic[size], c.counted()) })
			}
			return nil
		}).exitsWith(exit.OK)
	}
	if t.Failed() {
		return
	}

	for i, e := range exchanges {
		t.Run(e.name, func(t *testing.T) {
			WantNLogN(t, func(size int) memory.Traffic {
				if e.name == allGather { // It has to deliver n squared bytes.
					return memory.Traffic{Messages: traffic[size][i].Messages}
				}
				return traffic[size][i]
			})
		})
	}
}

func TestTrafficOfReportingAStall(t *testing.T) {
	quarter := func(size int) int { return size / 4 }
	for _, test := range []struct {
		name     string
		stopped  func(size int) []int
		reporter func(size int) int
	}{
		{"one rank", func(size int) []int { return []int{size / 2} }, func(int) int { return 0 }},
		{"lowest quarter", func(size int) []int { return ranksBelow(quarter(size)) }, quarter},
	} {
		t.Run(test.name, func(t *testing.T) {
			WantNLogN(t, func(size int) memory.Traffic {
				c := newCountedCluster(size)
				stopped := test.stopped(size)
				o := c.run(t, func(j *Job) error {
					whenQuiet(j, c.startCounting)
					if slices.Contains(stopped, j.World.Rank()) {
						c.stop(j)
					}
					return step(j, Running)
				})
				o.exitsWith(exit.Timeout).isReportedBy(test.reporter(size)).blames("did not answer", stopped...)
				return c.counted()
			})
		})
	}
}

// FaultyRun is a job in which faults are injected. It lets package job_test run a real command, which this package
// cannot import.
type FaultyRun struct {
	Size int
	// Injected is the value of NCCLRUN_DRILL. The ranks in Stopped are stopped as well, soon after the start.
	Injected string
	Stopped  []int
	// Command has one process call startCounting when the set-up is over.
	Command func(j *Job, startCounting func()) error
}

// Run gives the job's traffic, and its saved report.
func (f FaultyRun) Run(t *testing.T) (memory.Traffic, result.Report) {
	t.Helper()
	c := newCountedCluster(f.Size)
	c.injected = f.Injected
	o := c.run(t, func(j *Job) error {
		if slices.Contains(f.Stopped, j.World.Rank()) {
			time.AfterFunc(10*time.Millisecond, func() { c.stop(j) })
		}
		return f.Command(j, func() {
			time.Sleep(time.Millisecond) // Every message of the set-up has been sent by then.
			c.startCounting()
		})
	})
	return c.counted(), o.report()
}
