package hosthash_test

import (
	"fmt"

	"github.com/ncclrun/ncclrun/hosthash"
)

// In a job, each rank calls Local and the ranks gather the results.
func ExampleLocalRank() {
	a := hosthash.Host{Name: "node01", BootID: "0a1b"}
	b := hosthash.Host{Name: "node02", BootID: "7c8d"}
	hosts := []hosthash.Host{a, b, a}

	for rank, host := range hosts {
		local, size := hosthash.LocalRank(hosts, rank)
		fmt.Printf("rank %d is local rank %d of %d on %s\n", rank, local, size, host.Name)
	}
	// Output:
	// rank 0 is local rank 0 of 2 on node01
	// rank 1 is local rank 0 of 1 on node02
	// rank 2 is local rank 1 of 2 on node01
}

func ExampleHost_Same() {
	host := hosthash.Host{Name: "node01", BootID: "0a1b"}
	withDomain := hosthash.Host{Name: "node01.cluster.example", BootID: "0a1b"}
	namesake := hosthash.Host{Name: "node01", BootID: "7c8d"}
	fmt.Println(host.Same(withDomain), host.Same(namesake))
	// Output: true false
}

func ExampleHost_Hash() {
	host := hosthash.Host{Name: "node01.cluster.example", BootID: "123e4567-e89b-12d3-a456-426614174000"}
	fmt.Printf("%016x\n", host.Hash())
	// Output: 89d5bc2d65caf134
}
