package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/ncclrun/ncclrun/hosthash"
)

// World is the processes of a job. A *bootstrap.World is one.
type World interface {
	// Rank returns this process's number, from 0.
	Rank() int
	// AllGather returns every process's data, of any lengths, in rank order.
	AllGather(ctx context.Context, mine []byte) ([][]byte, error)
}

// Choice is what one process asks of ChooseN.
type Choice struct {
	// Count is the number of GPUs that the process needs. 0 means 1.
	Count int
	// First, if set, is the CUDA index of its first GPU. The others follow it.
	First *int
	// Share lets ranks double up on GPUs, evenly, when there are too few. Every process must ask for it.
	Share bool
}

// Choose opens one GPU for each process, all different. Every process calls it.
func Choose(ctx context.Context, world World) (*Device, error) {
	devices, err := ChooseN(ctx, world, Choice{})
	if err != nil {
		return nil, err
	}
	return devices[0], nil
}

// ChooseN opens this process's GPUs. Every process calls it, and if one fails all get the same error.
//
// Processes that see the same GPUs take them in rank order, starting at the local rank times Count. GPUs are told
// apart by UUID, so the choice is also right when each process sees its own, or when containers share a machine.
//
// If there are not enough GPUs, the error is an [ErrTooFewGPUs]. If a process cannot list or open its GPUs, it is a
// [ChooseError].
func ChooseN(ctx context.Context, world World, choice Choice) ([]*Device, error) {
	requests, err := allGatherJSON(ctx, world, newRequest(choice))
	if err != nil {
		return nil, err
	}
	assignments, err := assign(requests)
	if err != nil {
		return nil, err
	}

	// Opening can fail on some processes only, so they all compare outcomes.
	devices, openErr := openAll(assignments[world.Rank()])
	failures, gatherErr := allGatherJSON(ctx, world, newFailure(openErr))
	for rank, failure := range failures {
		requests[rank].Failure = failure
	}
	if err := errors.Join(gatherErr, firstFailure(requests)); err != nil {
		for _, dev := range devices {
			_ = dev.Close() // The error that led here matters more.
		}
		return nil, err
	}
	return devices, nil
}

// maxCount is far more GPUs than any machine has. It keeps a mistaken Count from costing memory on every rank.
const maxCount = 1024

// newRequest describes this process. A failure goes into the request, since the other processes are waiting for it.
func newRequest(choice Choice) request {
	host, hostErr := hosthash.Local()
	visible, err := visibleUUIDs()
	if choice.Count < 0 || choice.Count > maxCount {
		err = fmt.Errorf("a process can have 1 to %d GPUs, not %d", maxCount, choice.Count)
	}
	choice.Count = max(choice.Count, 1)

	r := request{Choice: choice, Host: host, Visible: visible, Failure: newFailure(errors.Join(hostErr, err))}
	if mask, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		r.Mask = &mask
	}
	return r
}

// visibleUUIDs returns the UUIDs of the GPUs that this process can see, by CUDA index.
func visibleUUIDs() ([]string, error) {
	count, err := Count()
	if err != nil {
		return nil, err
	}
	uuids := make([]string, count)
	for index := range uuids {
		_, uuids[index], err = identify(index)
		if err != nil {
			return nil, err
		}
	}
	return uuids, nil
}

// openAll opens GPUs concurrently, as each context takes tenths of a second to make.
// Even when it fails, it returns those that opened.
func openAll(assignments []assignment) ([]*Device, error) {
	devices := make([]*Device, len(assignments))
	errs := make([]error, len(assignments))
	var opening sync.WaitGroup
	for i, a := range assignments {
		opening.Go(func() {
			devices[i], errs[i] = Open(a.index)
			if errs[i] == nil {
				devices[i].SetSharers(a.sharers)
			}
		})
	}
	opening.Wait()

	opened := slices.DeleteFunc(devices, func(d *Device) bool { return d == nil })
	return opened, errors.Join(errs...)
}

// allGatherJSON returns every process's value, in rank order. It needs nothing of the world but AllGather, because
// callers may bring a World of their own.
func allGatherJSON[T any](ctx context.Context, world World, mine T) ([]T, error) {
	text, _ := json.Marshal(mine) // The values are plain data, which always encodes.
	texts, err := world.AllGather(ctx, text)
	if err != nil {
		return nil, fmt.Errorf("choosing GPUs: %w", err)
	}

	all := make([]T, len(texts))
	for rank, text := range texts {
		if err := json.Unmarshal(text, &all[rank]); err != nil {
			return nil, fmt.Errorf("choosing GPUs: rank %d is at another step, or runs another program: %w", rank, err)
		}
	}
	return all, nil
}
