//go:build mpi

package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/internal/command/check/judge"
	"github.com/ncclrun/ncclrun/internal/command/check/worker"
	"github.com/ncclrun/ncclrun/internal/inspect/hostcheck"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/sys/mpi"
	"github.com/ncclrun/ncclrun/internal/testutil/standin"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// A script takes the judge's place: this program runs it under mpirun, with real workers. The variable has its file.
const scriptVariable = "CHECK_TEST_SCRIPT"

// scriptBytes is the size of a script's trials, and its -e.
const scriptBytes = 4096

type script struct {
	Ranks  int
	Rounds [][]judge.Trial
	// ChoosesSize runs it as if -e had not been given. AsHosts has NCCL take each rank for a host of its own.
	ChoosesSize, AsHosts bool
	Env                  []string
}

// played is what a script gave. Outcomes and SetUps are by round. A round that lost a rank has no outcomes.
type played struct {
	Outcomes [][]judge.Outcome
	SetUps   []int
	LeftOut  []int
	Room     int64
	Report   *result.Report
}

func TestMain(m *testing.M) {
	switch path := os.Getenv(scriptVariable); {
	case worker.IsChild():
		worker.RunChild()
	case path != "":
		mpi.Exit(playAsRank(path))
	default:
		os.Exit(m.Run())
	}
}

func playAsRank(path string) int {
	var s script
	if err := json.Unmarshal(standin.Must(os.ReadFile(path)), &s); err != nil {
		panic(err)
	}
	p := plan.Default()
	p.Sweep = plan.Sweep{Min: 8, Max: scriptBytes, Factor: 2}
	p.Comm.NonBlocking = true
	p.Devices.Share = testenv.OnGPU()

	config := job.Config{Command: "check", OutlivesLosses: true, Timeout: time.Minute}
	return job.Run(config, func(j *job.Job) error {
		supervisor := worker.NewSupervisor(j, p)
		defer supervisor.End()
		lead := func(ctx context.Context, c *job.Coordinator[order, worker.Reply]) error {
			r := &runner{
				Coordinator: c,
				job:         j,
				plan:        p,
				options:     &Options{SizeIsGiven: !s.ChoosesSize},
				exam:        &hostcheck.Exam{},
				failed:      map[int]worker.Failure{},
				trials:      newTestTrials(),
			}
			return s.lead(ctx, r, path+".played")
		}
		return job.Coordinate(j, lead, func(ctx context.Context, o order) worker.Reply {
			if o.Copy != nil {
				return worker.Reply{}
			}
			return supervisor.Do(ctx, o.Work)
		})
	})
}

func (s script) lead(ctx context.Context, r *runner, path string) error {
	if err := r.setUp(ctx); err != nil {
		return err
	}
	r.trials.rewind()
	got := played{Room: r.room}
	for _, round := range s.Rounds {
		outcomes, err := r.runRound(ctx, round, len(r.leftOut()))
		if err != nil && !errors.Is(err, errRanksChanged) {
			return err
		}
		got.Outcomes = append(got.Outcomes, outcomes)
		got.SetUps = append(got.SetUps, r.trials.setUps)
	}
	closing := func(int) worker.Order { return worker.Order{Step: worker.Close} }
	if _, err := r.callEach(ctx, r.Live(), closing); err != nil {
		return err
	}
	r.record()
	got.LeftOut = slices.Sorted(maps.Keys(r.leftOut()))
	got.Report = r.job.Snapshot()
	return os.WriteFile(path, standin.Must(json.Marshal(got)), 0o644)
}

// play runs the script on the stand-in, or with a nil host on the machine's own GPU.
func (s script) play(t *testing.T, host *standin.Host) played {
	t.Helper()
	testenv.NeedCommand(t, "mpirun")
	path := filepath.Join(t.TempDir(), "script")
	testenv.WriteFile(t, path, string(standin.Must(json.Marshal(s))), 0o644)

	args := strings.Fields(fmt.Sprint("--allow-run-as-root --oversubscribe --bind-to none --timeout 120 -np ", s.Ranks))
	if s.AsHosts {
		args = append(args, "sh", "-c", `NCCL_HOSTID=host$OMPI_COMM_WORLD_RANK exec "$0"`)
	}
	cmd := exec.Command("mpirun", append(args, standin.Must(os.Executable()))...)
	cmd.Env = append(os.Environ(), testenv.OwnTempDir(t))
	if host != nil {
		cmd.Env = host.Environ(cmd.Env)
	}
	cmd.Env = slices.Concat(cmd.Env, s.Env, []string{scriptVariable + "=" + path, "OMPI_MCA_mpi_yield_when_idle=1"})
	output, err := cmd.CombinedOutput()

	// The doctor's findings, or a rank that was left out, make a bad verdict.
	if err != nil && cmd.ProcessState.ExitCode() != int(exit.BadVerdict) {
		t.Fatalf("the script failed (%v):\n%s", err, output)
	}
	var got played
	testenv.Must(t, json.Unmarshal(standin.Must(os.ReadFile(path+".played")), &got))
	return got
}

// failures lists the trials that failed or gave no figure, as "round.trial".
func (p played) failures() (places []string) {
	for round, outcomes := range p.Outcomes {
		for i, outcome := range outcomes {
			if outcome.Failure != "" || outcome.Bandwidth <= 0 || len(outcome.Samples) != worker.Samples {
				places = append(places, fmt.Sprint(round, ".", i))
			}
		}
	}
	return places
}

// wantFailures wants exactly these trials to have failed, and exactly these ranks to be left out.
func (p played) wantFailures(t *testing.T, places []string, leftOut ...int) {
	t.Helper()
	if !slices.Equal(p.failures(), places) || !slices.Equal(p.LeftOut, leftOut) {
		t.Fatalf("the trials %q failed and the ranks %v were left out, want %q and %v:\n%+v\n%+v",
			p.failures(), p.LeftOut, places, leftOut, p.Outcomes, p.Report.Findings)
	}
}

func trialOf(probe judge.Probe, ranks ...int) judge.Trial {
	return judge.Trial{Stage: "test", Probe: probe, Ranks: ranks, Bytes: scriptBytes}
}

func pairOf(a, b int) judge.Trial { return trialOf(judge.RingAllReduce, a, b) }

// changed gives a trial after a change.
func changed(trial judge.Trial, change func(*judge.Trial)) judge.Trial {
	change(&trial)
	return trial
}

func loaded(trial judge.Trial) judge.Trial {
	trial.Loaded = true
	return trial
}

func pinned(trial judge.Trial, nics ...string) judge.Trial {
	trial.NICs = nics
	return trial
}
