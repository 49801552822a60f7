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
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// World is the processes of a job. A *bootstrap.World is one.
type World interface {
	Rank() int
	// AllGather gives every process's data, of any lengths, in rank order.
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
// Processes that see the same GPUs take them in rank order: local rank x Count onward. GPUs are told apart by UUID,
// so the choice is also right when each process sees its own, or when containers share a machine.
func ChooseN(ctx context.Context, world World, choice Choice) ([]*Device, error) {
	host, hostErr := hosthash.Local()
	visible, err := visibleUUIDs()
	if choice.Count < 0 || choice.Count > maxCount {
		err = fmt.Errorf("a process can have 1 to %d GPUs, not %d", maxCount, choice.Count)
	}
	choice.Count = max(choice.Count, 1)
	mine := request{Choice: choice, Host: host, Visible: visible, Failure: newFailure(errors.Join(hostErr, err))}
	if mask, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		mine.Mask = &mask
	}
	requests, err := exchange(ctx, world, mine)
	if err != nil {
		return nil, err
	}
	seats, err := assign(requests)
	if err != nil {
		return nil, err
	}

	devices, err := openSeats(seats[world.Rank()])
	failures, exchangeErr := exchange(ctx, world, newFailure(err))
	for rank := range failures {
		requests[rank].Failure = failures[rank]
	}
	if err := errors.Join(exchangeErr, firstFailure(requests)); err != nil {
		for _, dev := range devices {
			_ = dev.Close() // err says more
		}
		return nil, err
	}
	return devices, nil
}

// maxCount is far more than any machine has, and keeps a slip from costing memory on every rank.
const maxCount = 1024

func visibleUUIDs() ([]string, error) {
	count, err := Count()
	uuids := make([]string, count)
	for index := 0; index < count && err == nil; index++ {
		_, uuids[index], err = identify(index)
	}
	return uuids, err
}

// openSeats opens all at once, as a context takes tenths of a second to make. It returns those that opened.
func openSeats(seats []seat) ([]*Device, error) {
	devices, errs := make([]*Device, len(seats)), make([]error, len(seats))
	var opening sync.WaitGroup
	for i, s := range seats {
		opening.Go(func() {
			if devices[i], errs[i] = Open(s.index); errs[i] == nil {
				devices[i].SetSharers(s.sharers)
			}
		})
	}
	opening.Wait()
	return slices.DeleteFunc(devices, func(d *Device) bool { return d == nil }), errors.Join(errs...)
}

func exchange[T any](ctx context.Context, world World, mine T) ([]T, error) {
	text, _ := json.Marshal(mine) // plain data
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

// failure is an error in a form that can travel, and still be told by errors.Is and errors.As.
type failure struct {
	Text  string
	Kinds []int // places in travellingKinds
	Call  *Error
}

var travellingKinds = []error{ErrNoDriver, ErrOldDriver, ErrTooFewGPUs}

func newFailure(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Text: err.Error()}
	f.Call, _ = errors.AsType[*Error](err)
	for i, kind := range travellingKinds {
		if errors.Is(err, kind) {
			f.Kinds = append(f.Kinds, i)
		}
	}
	return f
}

// firstFailure is the lowest rank's, with all the ranks that failed the same way.
func firstFailure(requests []request) error {
	at := slices.IndexFunc(requests, func(r request) bool { return r.Failure != nil })
	if at < 0 {
		return nil
	}
	first := requests[at].Failure
	var ranks []int
	for rank, r := range requests {
		if r.Failure != nil && r.Failure.Text == first.Text {
			ranks = append(ranks, rank)
		}
	}
	err := &explained{text: first.Text}
	if len(requests) > 1 {
		err.text = fmt.Sprintf("%s on %s: %s", human.Ranks(ranks), hostsOf(requests, ranks), first.Text)
	}
	for i, kind := range travellingKinds {
		if slices.Contains(first.Kinds, i) {
			err.causes = append(err.causes, kind)
		}
	}
	if first.Call != nil {
		err.causes = append(err.causes, first.Call)
	}
	return &ChooseError{Err: err, ranks: ranks}
}
