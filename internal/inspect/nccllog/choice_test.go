package nccllog

import (
	"slices"
	"testing"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

func TestChoicesAndTransportsAreRead(t *testing.T) {
	log := `a:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read
a:1:1 [0] NCCL INFO Channel 01/0 : 0[0] -> 1[1] via P2P/direct pointer
a:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/3(1)/GDRDMA
a:1:1 [0] NCCL INFO Channel 01/0 : 9[1] -> 0[0] [receive] via NET/IB/0/GDRDMA
a:1:1 [0] NCCL INFO AllReduce: 8 Bytes -> Algo TREE proto LL channel{Lo..Hi}={0..0}
a:1:1 [0] NCCL INFO AllReduce: 1048576 Bytes -> Algo NVLS_TREE proto SIMPLE channel{Lo..Hi}={2..17} cgaClusterSize 4
`
	choice, transports := choicesIn(log)
	if choice != (result.Choice{Algorithm: "nvls_tree", Protocol: "simple", Channels: 16}) || !slices.Equal(transports, []string{"P2P/CUMEM", "P2P/direct pointer", "NET/IB/GDRDMA"}) {
		t.Error(choice, transports)
	}
	if choice, _ = choicesIn("AllReduce [Symmetric]: 8 Bytes -> Kernel AllReduce_AGxLL_R nchannels 1 nthreads 512"); choice.Protocol != "AllReduce_AGxLL_R" || choice.Channels != 1 {
		t.Error(choice)
	}
}
