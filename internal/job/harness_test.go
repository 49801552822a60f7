package job

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/bootstrap"
	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/inspect/nccllog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport"
	"github.com/ncclrun/ncclrun/internal/transport/memory"
)

// timeout is the deadline of every test job. Time is simulated, so it costs nothing.
const timeout = 2 * time.Minute

// cluster runs a job's processes as goroutines, two to a host, and acts as their launcher.
type cluster struct {
	// signalledAtStart sends every process SIGTERM before it has joined.
	signalledAtStart bool

	size int
	// injected is the value of NCCLRUN_DRILL.
	injected string
	// configure may change the Config of each rank.
	configure func(rank int, config *Config)

	t       *testing.T
	path    string
	network *memory.Network
	signals []chan os.Signal
	// lifetime ends when the launcher has ended the job, and kills[rank] ends one process before that.
	lifetime context.Context
	kills    []context.CancelFunc
	exits    chan exit.Code

	mutex     sync.Mutex
	announced []result.Finding
	// reporters are the ranks that printed a summary.
	reporters []int
}

// outcome is how a job ended.
type outcome struct {
	*cluster
	code    exit.Code
	aborted bool
	took    time.Duration
}

// run launches command on every rank, and returns when the job has ended.
func (c *cluster) run(t *testing.T, command func(*Job) error) (o outcome) {
	t.Helper()
	c.t, c.path = t, filepath.Join(t.TempDir(), "report.json")
	synctest.Test(t, func(t *testing.T) {
		lifetime, killAll := context.WithCancel(t.Context())
		c.lifetime = lifetime
		c.network = memory.NewNetwork(c.size)
		c.exits = make(chan exit.Code, 8*c.size)
		var processes []process
		for rank := range c.size {
			processes = append(processes, c.newProcess(rank))
		}

		started := time.Now()
		for rank, p := range processes {
			go func() { p.exit(int(run(p, c.newConfig(rank), command))) }()
		}
		o = c.wait(t)
		o.took = time.Since(started)

		synctest.Wait() // Messages that are on their way still arrive.
		killAll()
		for rank := range c.size {
			c.network.CutOff(rank)
		}
		for rank := range c.size {
			_ = c.network.Transport(rank).Close() // This wakes the goroutines that still wait for a message.
		}
		time.Sleep(time.Minute) // Every goroutine that sleeps must wake and end before the simulation does.
	})
	return o
}

// wait does what mpirun does: the job ends at an abort, at the first exit with a failure, or when all have exited.
func (c *cluster) wait(t *testing.T) outcome {
	for range c.size {
		select {
		case <-c.network.Aborted():
			return outcome{cluster: c, code: exit.Code(c.network.AbortCode()), aborted: true}
		case code := <-c.exits:
			if code != exit.OK {
				return outcome{cluster: c, code: code}
			}
		case <-time.After(100 * timeout):
			t.Error("the job never ended")
			return outcome{cluster: c}
		}
	}
	return outcome{cluster: c}
}

func (c *cluster) newProcess(rank int) process {
	lifetime, kill := context.WithCancel(c.lifetime)
	signals := make(chan os.Signal, 1)
	if c.signalledAtStart {
		signals <- syscall.SIGTERM
	}
	c.kills = append(c.kills, kill)
	c.signals = append(c.signals, signals)
	return process{
		launch:         bootstrap.Launch{Launcher: "the test", Rank: rank, Size: c.size},
		injectedFaults: c.injected,
		lifetime:       lifetime,
		host:           func() (hosthash.Host, error) { return hosthash.Host{Name: fmt.Sprint("node", rank/2)}, nil },
		start: func(context.Context, any, func(error)) (transport.Transport, error) {
			return c.network.Transport(rank), nil
		},
		captureLog:   func(ncclenv.Sources) *nccllog.Log { return nil },
		catchSignals: func() <-chan os.Signal { return signals },
		leave:        func() { panic("a job in memory cannot go on without a process") },
		exit: func(code int) {
			if lifetime.Err() == nil {
				c.exits <- exit.Code(code)
			}
			kill()
			runtime.Goexit()
		},
	}
}

func (c *cluster) newConfig(rank int) Config {
	// Goroutines cannot be killed, so what they do after the job has ended is ignored.
	whileAlive := func(effect func()) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.lifetime.Err() == nil {
			effect()
		}
	}
	writeJSON := func(out io.Writer, report *result.Report) error {
		err := ErrNothingToWrite
		whileAlive(func() { err = json.NewEncoder(out).Encode(report) })
		return err
	}
	config := Config{
		Command: "test",
		Timeout: timeout,
		Log:     zerolog.Nop(),
		Outputs: []Output{{Path: c.path, Write: writeJSON}},
		Announce: func(finding result.Finding) {
			whileAlive(func() { c.announced = append(c.announced, finding) })
		},
		Conclude: func(*result.Report) error {
			whileAlive(func() { c.reporters = append(c.reporters, rank) })
			return nil
		},
	}
	if c.configure != nil {
		c.configure(rank, &config)
	}
	return config
}

// stop freezes the calling process, as SIGSTOP would: it neither works nor answers, and nobody is told.
func (c *cluster) stop(j *Job) {
	c.network.CutOff(j.World.Rank())
	c.kills[j.World.Rank()]()
	j.process.block()
}

// step is one step of healthy work: each process enters the phase, records a row, and waits for its team.
func step(j *Job, phase Phase) error {
	j.Enter(phase, nil)
	j.Record(func(report *result.Report) { report.Results = append(report.Results, result.Row{}) })
	return j.Team().Barrier(context.Background())
}

func (o outcome) report() (report result.Report) {
	o.t.Helper()
	text, err := os.ReadFile(o.path)
	if err == nil {
		err = json.Unmarshal(text, &report)
	}
	if err != nil {
		o.t.Fatalf("reading the saved report: %v", err)
	}
	return report
}

// exitsWith checks the code that the launcher saw, and the one in the saved report.
func (o outcome) exitsWith(want exit.Code) outcome {
	o.t.Helper()
	if o.code != want {
		o.t.Errorf("the job exited with %d, want %d; it announced %+v", o.code, want, o.announced)
	}
	if saved := o.report().ExitCode; saved != int(want) {
		o.t.Errorf("the saved exit code is %d, want %d", saved, want)
	}
	return o
}

func (o outcome) isReportedBy(rank int) outcome {
	o.t.Helper()
	if !slices.Equal(o.reporters, []int{rank}) {
		o.t.Errorf("ranks %v printed a summary, want rank %d alone", o.reporters, rank)
	}
	return o
}

// blames checks that the job announced one finding, with the text in its message, and with these ranks at fault.
func (o outcome) blames(text string, ranks ...int) outcome {
	o.t.Helper()
	if len(o.announced) != 1 {
		o.t.Fatalf("want one finding, but the job announced %+v", o.announced)
	}
	finding := o.announced[0]
	if !strings.Contains(finding.Message, text) {
		o.t.Errorf("the message %q lacks %q", finding.Message, text)
	}
	if !slices.Equal(finding.Ranks, ranks) {
		o.t.Errorf("ranks %v are blamed, want %v", finding.Ranks, ranks)
	}
	if saved := o.report().Findings; len(saved) != 1 || saved[0].Message != finding.Message {
		o.t.Errorf("the saved findings are %+v, want the one that was announced", saved)
	}
	return o
}
