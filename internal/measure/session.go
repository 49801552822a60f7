// Package measure times and verifies collectives on either back end. It holds the project's one timed loop.
package measure

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/backend"
	"github.com/ncclrun/ncclrun/internal/backend/host"
	"github.com/ncclrun/ncclrun/internal/backend/nccl"
	"github.com/ncclrun/ncclrun/internal/inspect/hostcheck"
	"github.com/ncclrun/ncclrun/internal/job"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Session is a job's open devices. Every process calls its methods together, and all get an error if one does.
type Session struct {
	Job     *job.Job
	Plan    plan.Plan
	Backend backend.Backend
	Ranks   []result.Rank
	// Capacity is the largest size that the buffers hold.
	Capacity int64
	// Shared says that some GPU holds several ranks.
	Shared bool
}

// Open opens each process's devices, and records in the report where the ranks run and with what.
func Open(j *job.Job, p plan.Plan) (*Session, error) {
	r := &Session{Job: j, Plan: p}
	j.Enter(job.Opening, nil)
	var err error
	if p.Devices.Backend == plan.Host {
		r.Backend, err = host.Open(p.Devices, j.World.LocalSize())
	} else if err = j.ExchangeAddresses(); err == nil {
		r.Backend, err = nccl.Open(context.Background(), j.World, p.Devices)
	}
	if err = j.Agree(err); err != nil {
		return nil, err
	}
	j.Enter(job.Exchanging, nil)
	if err := r.placeRanks(); err != nil {
		return nil, err
	}
	software := r.Backend.Software()
	j.Update(func(report *result.Report) {
		software.MPI = report.Software.MPI
		report.Software, report.SharedGPU = software, r.Shared
		report.Settings = &result.Settings{Sweep: p.Sweep, Timing: p.Timing, Devices: p.Devices, Comm: p.Comm}
		if r.Shared {
			report.Note("Ranks share a GPU, so the figures describe no link between GPUs.")
		}
	})
	warnings, err := hostcheck.Preflight(context.Background(), j.World, software)
	j.Update(func(report *result.Report) {
		if report.Doctor == nil { // a whole exam has said as much
			report.Findings = append(report.Findings, warnings...)
		}
	})
	return r, err
}

// process is what each tells the others of itself.
type process struct {
	LocalRank, PID int
	Devices        []result.Device
}

func (r *Session) placeRanks() error {
	world := r.Job.World
	mine := process{LocalRank: world.LocalRank(), PID: os.Getpid()}
	for _, device := range r.Backend.Devices() {
		mine.Devices = append(mine.Devices, device.Info())
	}
	text, _ := json.Marshal(mine) // plain data
	all, err := world.AllGather(context.Background(), text)
	if err != nil {
		return err
	}
	if err := r.readRanks(all, world.Host); err != nil {
		return err
	}
	r.Job.SetRanks(r.Ranks)
	return nil
}

func (r *Session) readRanks(all [][]byte, hostOf func(process int) hosthash.Host) error {
	used := map[string]bool{}
	for number, text := range all {
		var theirs process
		if err := json.Unmarshal(text, &theirs); err != nil {
			return fmt.Errorf("reading where rank %d runs: %w", number, err)
		}
		host := hostOf(number)
		for _, device := range theirs.Devices {
			r.Shared, used[device.GPUUUID] = r.Shared || used[device.GPUUUID], device.GPUUUID != ""
			r.Ranks = append(r.Ranks, result.Rank{
				Rank: len(r.Ranks), Process: number, Group: r.Plan.Split.Group(number), Host: host.ShortName(),
				HostHash: fmt.Sprintf("%016x", host.Hash()), LocalRank: theirs.LocalRank, PID: theirs.PID, Device: device,
			})
		}
	}
	tellNamesakesApart(r.Ranks, hostOf)
	return nil
}

// Allocate makes every rank's buffers hold sizes up to want, or as much as the fullest device has room for.
func (r *Session) Allocate(want int64) error {
	r.Job.Enter(job.Allocating, nil)
	const widest = 8
	slack := int64(r.Plan.Timing.Unalign)*widest + guardBytes
	least := []float64{-float64(want + slack)}
	var err error
	for _, device := range r.Backend.Devices() {
		var room int64
		if room, err = device.Room(); err == nil && room < slack+min(want, 1<<20) {
			err = exit.Errorf(r.memoryCode(), "there is room for only %s in each buffer: end the other programs that hold the memory", human.Bytes(room))
		}
		if err != nil {
			break
		}
		least[0] = max(least[0], -float64(room))
	}
	if err = r.Job.Agree(err); err != nil {
		return err
	}
	if err = r.Job.World.Max(context.Background(), least); err != nil {
		return err
	}
	r.Capacity = min(want, int64(-least[0])-slack)
	if r.Capacity < want {
		r.Job.Note(fmt.Sprintf("The largest size was cut from %s to %s to fit memory.", human.Bytes(want), human.Bytes(r.Capacity)))
	}
	for _, device := range r.Backend.Devices() {
		if err == nil {
			err = device.Allocate(r.Capacity + slack)
		}
	}
	return r.Job.Agree(err)
}

func (r *Session) memoryCode() exit.Code {
	if r.Plan.Devices.Backend == plan.Host {
		return exit.Internal
	}
	return exit.CUDA
}

// Connect makes a communicator over each team. Making it may hang on some processes as it fails on others, so an error is not agreed.
func (r *Session) Connect(team backend.Team, options plan.Comm) (backend.Comm, error) {
	r.Job.Enter(job.Connecting, nil)
	comm, err := r.Backend.Connect(context.Background(), team, options)
	if err == nil {
		r.Job.NCCLLog().TakeWarnings() // they did no harm, and would pass for the cause of a later error
	}
	return comm, err
}

// Register makes the buffers known to a communicator.
func (r *Session) Register(comm backend.Comm) error {
	r.Job.Enter(job.Allocating, nil)
	return r.Job.Agree(comm.Register(context.Background()))
}

// Begin has the leading process print what comes before the results.
func (r *Session) Begin(printer Printer) {
	if r.Job.IsLeader() {
		r.Job.Update(func(report *result.Report) { printer.Begin(report, r.Capacity) })
	}
}

// Close closes the communicators, then the devices.
func (r *Session) Close(comms ...backend.Comm) error {
	r.Job.Enter(job.TearingDown, nil)
	for _, comm := range comms {
		if err := comm.Close(context.Background()); err != nil {
			return err
		}
	}
	return r.Backend.Close()
}

// Printer shows results as they come. Only rank 0's is called.
type Printer interface {
	// Begin takes the largest size that the buffers hold.
	Begin(report *result.Report, capacity int64)
	Print(m result.Measurement)
}
