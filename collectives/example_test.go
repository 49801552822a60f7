package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/collectives"
	"github.com/ncclrun/ncclrun/gpu"
	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
	"github.com/ncclrun/ncclrun/internal/testutil/testranks"
)

// This sums a buffer over a communicator of one GPU, with no launcher. In a job of many processes, call Connect in
// place of InitAll: the module's examples folder has whole programs.
func Example() {
	ctx := context.Background()
	dev, err := gpu.Open(0)
	exitOn(err)
	defer dev.Close()
	comms, err := collectives.Config{}.InitAll(ctx, []*gpu.Device{dev})
	exitOn(err)
	comm := comms[0]
	defer comm.Close()
	stream, err := dev.NewStream()
	exitOn(err)

	values := []float32{1, 2, 3}
	buf, err := gpu.Alloc[float32](dev, len(values))
	exitOn(err)
	exitOn(buf.Write(stream, values))
	exitOn(collectives.AllReduce(comm, buf, buf, collectives.Sum, stream))
	exitOn(comm.Wait(ctx, stream))
	exitOn(buf.Read(stream, values))
	fmt.Println(values) // [1 2 3]
}

// Each rank passes a number to the next. Outside a group, every rank would wait in its Send for a Recv.
func ExampleGroup() {
	ctx := context.Background()
	comm, stream := connectExample(ctx)
	defer comm.Close()
	out := uploadExample(stream, 100+int32(comm.Rank()))
	in := uploadExample(stream, 0)

	next := (comm.Rank() + 1) % comm.Size()
	previous := (comm.Rank() + comm.Size() - 1) % comm.Size()
	exitOn(collectives.Group(ctx, func() error {
		return errors.Join(
			collectives.Send(comm, out, next, stream),
			collectives.Recv(comm, in, previous, stream))
	}))
	exitOn(comm.Wait(ctx, stream))

	got := make([]int32, 1)
	exitOn(in.Read(stream, got))
	fmt.Println(got) // [100] on the rank after rank 0
}

// Every rank sends r+1 elements to rank r. With nil offsets, the pieces lie one after another.
func ExampleAllToAllV() {
	ctx := context.Background()
	comm, stream := connectExample(ctx)
	defer comm.Close()

	var values []int32
	var sendCounts []int
	for r := range comm.Size() {
		sendCounts = append(sendCounts, r+1)
		values = append(values, slices.Repeat([]int32{7}, r+1)...)
	}
	recvCounts := slices.Repeat([]int{comm.Rank() + 1}, comm.Size())
	got := make([]int32, (comm.Rank()+1)*comm.Size())

	send, recv := uploadExample(stream, values...), uploadExample(stream, got...)
	exitOn(collectives.AllToAllV(comm, send, sendCounts, nil, recv, recvCounts, nil, stream))
	exitOn(comm.Wait(ctx, stream))
	exitOn(recv.Read(stream, got))
	fmt.Println(got) // [7] with one rank
}

// All the ranks but the first get a communicator of their own.
func ExampleComm_Split() {
	ctx := context.Background()
	comm, _ := connectExample(ctx)
	defer comm.Close()

	color := 0
	if comm.Rank() == 0 {
		color = collectives.NoColor
	}
	workers, err := comm.Split(ctx, color, comm.Rank(), nil)
	exitOn(err)
	defer workers.Close()       // This does nothing on the rank that was left out.
	fmt.Println(workers == nil) // true on rank 0
}

func ExampleError() {
	// This is what Wait gives when a peer has ended.
	var err error = &collectives.Error{Call: "ncclCommGetAsyncError", Code: collectives.CodeRemoteError}

	if failed, ok := errors.AsType[*collectives.Error](err); ok && failed.Code == collectives.CodeRemoteError {
		fmt.Println("lost a peer, says", failed.Call)
	}
	// Output: lost a peer, says ncclCommGetAsyncError
}

func ExampleConfig_Check() {
	config := collectives.Config{CTAPolicy: new(collectives.ZeroCTAs)}

	if old, ok := errors.AsType[*collectives.VersionError](config.Check(22703)); ok {
		fmt.Printf("%s needs %s, not %s\n", old.Feature, old.Needs, old.Loaded)
	}
	// Output: the zero-CTA policy needs 2.28, not 2.27.3
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// connectExample gives a communicator of GPU 0 alone, and a stream.
func connectExample(ctx context.Context) (*collectives.Comm, *gpu.Stream) {
	dev, err := gpu.Open(0)
	exitOn(err)
	comms, err := collectives.Config{}.InitAll(ctx, []*gpu.Device{dev})
	exitOn(err)
	stream, err := dev.NewStream()
	exitOn(err)
	return comms[0], stream
}

// uploadExample gives a new buffer that holds values.
func uploadExample(stream *gpu.Stream, values ...int32) gpu.Buffer[int32] {
	buf, err := gpu.Alloc[int32](stream.Device(), len(values))
	exitOn(err)
	exitOn(buf.Write(stream, values))
	return buf
}

// The examples that need a GPU have no Output comments, as go test would then run them where there is none.
func TestExamplesOnAGPU(t *testing.T) {
	testenv.NeedGPU(t)
	testranks.Run(t, 1, time.Minute, func(*testranks.World) {
		read, write, err := os.Pipe()
		exitOn(err)
		stdout := os.Stdout
		os.Stdout = write
		Example()
		ExampleGroup()
		ExampleAllToAllV()
		ExampleComm_Split()
		os.Stdout = stdout

		exitOn(write.Close())
		got, err := io.ReadAll(read)
		exitOn(err)
		if want := "[1 2 3]\n[100]\n[7]\ntrue\n"; string(got) != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	})
}
