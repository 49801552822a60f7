package nccllog

import (
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

const sampleLog = `a:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read
a:1:1 [0] NCCL INFO Channel 01/0 : 0[0] -> 1[1] via P2P/direct pointer
a:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/3(1)/GDRDMA
a:1:1 [0] NCCL INFO Channel 01/0 : 9[1] -> 0[0] [receive] via NET/IB/0/GDRDMA
a:1:1 [0] NCCL INFO AllReduce: 8 Bytes -> Algo TREE proto LL channel{Lo..Hi}={0..0}
a:1:1 [0] NCCL INFO AllReduce: 1048576 Bytes -> Algo NVLS_TREE proto SIMPLE channel{Lo..Hi}={2..17} cgaClusterSize 4
`

func TestTheLastChoiceIsRead(t *testing.T) {
	want := result.Choice{Algorithm: "nvls_tree", Protocol: "simple", Channels: 16}
	if got := lastChoiceIn(sampleLog); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestASymmetricKernelIsRead(t *testing.T) {
	got := lastChoiceIn("AllReduce [Symmetric]: 8 Bytes -> Kernel AllReduce_AGxLL_R nchannels 1 nthreads 512")
	want := result.Choice{Algorithm: "symmetric", Protocol: "AllReduce_AGxLL_R", Channels: 1}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheCopyEnginesAreRead(t *testing.T) {
	for line, want := range map[string]string{
		"AllGather [Copy Engine]: 4096 Bytes -> cudaMemcpy; CE synchronization with NVLS": "copy_engine",
		"AllGather [Hierarchical CE]: 4096 Bytes -> RMA proxy + CE":                       "hierarchical_ce",
	} {
		if got := lastChoiceIn(sampleLog + line); got != (result.Choice{Algorithm: want}) {
			t.Errorf("%q gave %+v, want the algorithm %s alone", line, got, want)
		}
	}
}

func TestTransportsAreReadOnceEach(t *testing.T) {
	want := []string{"P2P/CUMEM", "P2P/direct pointer", "NET/IB/GDRDMA"}
	if got := transportsIn(sampleLog); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
