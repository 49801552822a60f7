// One process and no MPI, with a goroutine for each GPU: pass a number round the ring.
//
//	one-process 0 1 2 3
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

// rank is what one goroutine works on.
type rank struct {
	dev    *gpu.Device
	stream *gpu.Stream
	pair   gpu.Buffer[int64] // what is sent, and what is received
}

func run(ctx context.Context, indices []string) error {
	var ranks []*rank
	var devs []*gpu.Device
	for i, index := range indices {
		r, err := newRank(index, int64(100+i))
		if err != nil {
			return err
		}
		ranks = append(ranks, r)
		devs = append(devs, r.dev)
	}
	comms, err := collectives.Config{}.InitAll(ctx, devs)
	if err != nil {
		return err
	}

	// The first error ends the program, since the other ranks may be waiting for the one that failed.
	outcomes := make(chan error, len(comms))
	for i, comm := range comms {
		go func() { outcomes <- ranks[i].passOn(ctx, comm) }()
	}
	for range comms {
		if err := <-outcomes; err != nil {
			return err
		}
	}

	for i, r := range ranks {
		got := make([]int64, 2)
		if err := r.pair.Read(r.stream, got); err != nil {
			return err
		}
		fmt.Printf("rank %d sent %d and received %d\n", i, got[0], got[1])
		if err := comms[i].Close(); err != nil {
			return err
		}
	}
	for _, dev := range devs {
		err = errors.Join(err, dev.Close())
	}
	return err
}

// newRank opens a GPU, and puts on it the number to send.
func newRank(index string, number int64) (*rank, error) {
	i, err := strconv.Atoi(index)
	if err != nil {
		return nil, err
	}
	dev, err := gpu.Open(i)
	if err != nil {
		return nil, err
	}
	stream, err := dev.NewStream()
	if err != nil {
		return nil, err
	}
	pair, err := gpu.Alloc[int64](dev, 2)
	if err != nil {
		return nil, err
	}
	if err := pair.Write(stream, []int64{number, 0}); err != nil {
		return nil, err
	}
	return &rank{dev: dev, stream: stream, pair: pair}, nil
}

// passOn sends to the next rank, receives from the previous one, and waits for both.
func (r *rank) passOn(ctx context.Context, comm *collectives.Comm) error {
	next := (comm.Rank() + 1) % comm.Size()
	previous := (comm.Rank() + comm.Size() - 1) % comm.Size()
	err := collectives.Group(ctx, func() error {
		return errors.Join(
			collectives.Send(comm, r.pair.Slice(0, 1), next, r.stream),
			collectives.Recv(comm, r.pair.Slice(1, 2), previous, r.stream))
	})
	if err != nil {
		return err
	}
	return comm.Wait(ctx, r.stream)
}
