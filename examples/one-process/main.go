// One process and no MPI, with a goroutine for each GPU: pass a number round the ring.
//
//	one-process 0 1 2 3
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/examples/internal/must"
	"github.com/ncclrun/ncclrun/gpu"
)

func main() {
	ctx := context.Background()
	var devs []*gpu.Device
	var streams []*gpu.Stream
	var pairs []gpu.Buffer[int64] // what is sent, and what is received
	for rank, index := range os.Args[1:] {
		dev := must.Get(gpu.Open(must.Get(strconv.Atoi(index))))
		defer dev.Close()
		stream, pair := must.Get(dev.NewStream()), must.Get(gpu.Alloc[int64](dev, 2))
		must.Do(pair.Write(stream, []int64{int64(100 + rank), 0}))
		devs, streams, pairs = append(devs, dev), append(streams, stream), append(pairs, pair)
	}
	comms := must.Get(collectives.Config{}.InitAll(ctx, devs))

	var ranks sync.WaitGroup
	for rank, comm := range comms {
		ranks.Go(func() {
			must.Do(collectives.Group(ctx, func() error {
				return errors.Join(
					collectives.Send(comm, pairs[rank].Slice(0, 1), (rank+1)%len(comms), streams[rank]),
					collectives.Recv(comm, pairs[rank].Slice(1, 2), (rank+len(comms)-1)%len(comms), streams[rank]))
			}))
			must.Do(comm.Wait(ctx, streams[rank]))
		})
	}
	ranks.Wait()

	for rank, comm := range comms {
		got := make([]int64, 2)
		must.Do(pairs[rank].Read(streams[rank], got))
		fmt.Printf("rank %d sent %d and received %d\n", rank, got[0], got[1])
		must.Do(comm.Close())
	}
}
