package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/ncclrun/ncclrun/internal/inspect/ncclenv"
	"github.com/ncclrun/ncclrun/internal/inspect/nccllog"
	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// failure is an error as it travels between processes.
type failure struct {
	Code    exit.Code
	Message string
	// Named lists the processes at fault, if the message names them itself.
	Named []int
}

type namingError interface {
	error
	Ranks() []int
}

func failureOf(err error) *failure {
	f := &failure{Code: exit.CodeOf(err), Message: err.Error()}
	if naming, ok := errors.AsType[namingError](err); ok {
		f.Named = naming.Ranks()
	}
	return f
}

func (f *failure) interrupted() bool { return f.Code > 128 && f.Code != exit.Usage }

func (f *failure) kind() string {
	if f.interrupted() {
		return "interrupted"
	}
	return f.Code.Kind()
}

func (f *failure) finding() result.Finding {
	return result.Finding{Severity: result.Error, Kind: f.kind(), Message: f.Message}
}

// agreedError is one that every process has, so the job can still end in good order.
type agreedError struct {
	code     exit.Code
	findings []result.Finding
}

func (e *agreedError) Error() string { return e.findings[0].Message }

// Agree is called by every process with the outcome of a step. If any failed, all get an error to return from the command.
func (j *Job) Agree(outcome error) error {
	ctx := context.Background()
	own := j.state()
	if outcome != nil {
		own.Failure = failureOf(j.Explain(outcome))
		// The others may be waiting for this process in some other call, and the watchdog must then know why.
		j.pending.Store(own.Failure)
		defer j.pending.Store(nil)
	}
	j.Enter(own.Phase, j.progress.currentDetail())
	if failed, err := exchange.Any(ctx, j.World, outcome != nil); err != nil || !failed {
		return err
	}
	var mine []byte
	if outcome != nil {
		if j.World.Rank() != 0 { // every process has the same list, which would make the exchange quadratic
			own.Failure = &failure{Code: own.Failure.Code, Message: own.Failure.Message}
		}
		mine, _ = json.Marshal(own) // plain data
	}
	all, err := j.World.Gather(ctx, mine)
	if err != nil {
		return err
	}
	states := map[int]state{j.World.Rank(): own}
	for process, text := range all {
		var s state
		_ = json.Unmarshal(text, &s) // empty where all went well
		states[process] = s
	}
	if j.World.Rank() != 0 {
		return &agreedError{findings: []result.Finding{{Message: "another rank reports the error"}}}
	}
	code, findings := j.scene(states).failures()
	return &agreedError{code, findings}
}

// Explain adds to an error of NCCL the warnings that led to it.
func (j *Job) Explain(err error) error { return j.ncclLog.Explain(err, j.peers.Load()) }

// ExchangeAddresses is called by every process before NCCL starts, so that errors can name the host behind an address.
func (j *Job) ExchangeAddresses() error {
	interfaces, _ := ncclenv.LocalInterfaces() // without them, addresses stay as they are
	var addresses []netip.Addr
	for _, chosen := range j.settings.SocketInterfaces(interfaces) {
		for _, prefix := range chosen.Addresses {
			addresses = append(addresses, prefix.Addr())
		}
	}
	peers, err := nccllog.ExchangeAddresses(context.Background(), j.World, addresses)
	j.peers.Store(peers)
	return err
}

// compareArguments fails where they differ from rank 0's.
func (j *Job) compareArguments() error {
	own := map[string]string{"the command": j.config.Command}
	maps.Copy(own, j.config.Arguments)
	var text []byte
	if j.World.Rank() == 0 {
		text, _ = json.Marshal(own) // strings
	}
	length := []float64{float64(len(text))}
	if err := j.World.Max(context.Background(), length); err != nil {
		return err
	}
	text = append(text, make([]byte, int(length[0])-len(text))...)
	if err := j.World.Broadcast(context.Background(), 0, text); err != nil {
		return err
	}
	var first map[string]string
	if err := json.Unmarshal(text, &first); err != nil {
		return err
	}
	names := append(slices.Collect(maps.Keys(own)), slices.Collect(maps.Keys(first))...)
	slices.Sort(names)
	for _, name := range append([]string{"the command"}, names...) {
		if own[name] != first[name] {
			return fmt.Errorf("%w: %s is %q, but %q on rank 0; give every rank the same", errArguments, name, own[name], first[name])
		}
	}
	return nil
}

var errArguments = exit.Errorf(exit.Usage, "the ranks were given different arguments")
