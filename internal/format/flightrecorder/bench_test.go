package flightrecorder

import (
	"encoding/json"
	"fmt"
	"testing"
)

// trainingDump has a full buffer of 2,000 entries in three groups, each with one of 8 stacks of 40 frames.
func trainingDump(withFrames bool) dict {
	var functions []string
	for i := range 47 {
		functions = append(functions, fmt.Sprintf("function_%d", i))
	}
	frames := stackOf(functions...)
	all := make([]int, 1024)
	for rank := range all {
		all[rank] = rank
	}

	p := process{ring: 2000}
	world, node, shards := p.group("0", all...), p.group("1", all[:8]...), p.group("2", all[:128]...)
	for step := range 1000 {
		if withFrames {
			p.frames = frames[step%8:][:40]
		}
		shards.collective("_all_gather_base", floats(1<<16), floats(1<<23))
		node.collective("all_reduce", floats(4096, 2, 8192), floats(4096, 2, 8192))
		shards.collective("_reduce_scatter_base", floats(1<<23), floats(1<<16))
		world.allReduce()
	}
	world.allReduce().hang()
	return p.dump()
}

func BenchmarkRead(b *testing.B) {
	text, err := json.Marshal(trainingDump(false))
	if err != nil {
		b.Fatal(err)
	}
	for name, data := range map[string][]byte{"pickle": encodePickle(trainingDump(true)), "json": text} {
		b.Run(name, func(b *testing.B) {
			path := writeTemp(b, "rank_0", data)
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Read(path); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
