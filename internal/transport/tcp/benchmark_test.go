package tcp

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/ncclrun/ncclrun/hosthash"
)

// realisticConfigs describes hosts of one rank each, which introduce themselves as real ones do.
func realisticConfigs(b *testing.B, hosts int) []Config {
	configs := configsOf(hosts)
	for i := range configs {
		id := make([]byte, 16)
		rand.Read(id)
		introduction, err := json.Marshal(hosthash.Host{
			Name:   fmt.Sprintf("gpu%04d.cluster.example", i),
			BootID: fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
		})
		if err != nil {
			b.Fatal(err)
		}
		configs[i].Introduction = introduction
	}
	return configs
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkJoin4096 has every host in this one process, so it needs about 13,000 open files.
// It times every host's whole call of Join. Unpacking the introductions comes after that, and is reported for one host.
func BenchmarkJoin4096(b *testing.B) {
	configs := realisticConfigs(b, 4096)
	var joining, unpacking time.Duration
	for b.Loop() {
		before := cpuTime(b)
		ranks := joinAll(b, configs)
		b.StopTimer()
		joining += cpuTime(b) - before
		began := time.Now()
		introductions := ranks[1].Introductions()
		unpacking += time.Since(began)
		if !bytes.HasSuffix(introductions, configs[len(configs)-1].Introduction) {
			b.Fatal("the introductions do not end with the last host's")
		}
		closeAll(ranks)
		b.StartTimer()
	}
	b.ReportMetric(joining.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(1000*unpacking.Seconds()/float64(b.N), "unpack-ms/host")
}
