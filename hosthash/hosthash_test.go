package hosthash

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func ExampleHost_Hash() {
	host := Host{Name: "node01.cluster.example", BootID: "123e4567-e89b-12d3-a456-426614174000"}
	fmt.Printf("%016x\n", host.Hash())
	// Output: 89d5bc2d65caf134
}

func collidingHosts(t *testing.T) (a, b Host) {
	seen := map[uint64]Host{}
	for i := range int64(36 * 36 * 36) {
		host := Host{Name: "gpu-" + strconv.FormatInt(i, 36)}
		if earlier, ok := seen[host.Hash()]; ok {
			return earlier, host
		}
		seen[host.Hash()] = host
	}
	t.Fatal("no two names collide")
	return a, b
}

func TestHostsWithOneHashStayApart(t *testing.T) {
	a, b := collidingHosts(t)
	for _, pair := range [][2]Host{{a, b}, {{Name: "n1.rack1"}, {Name: "n1.rack2"}}} {
		if pair[0].Hash() != pair[1].Hash() {
			t.Fatalf("%v do not collide", pair)
		}
		if rank, size := LocalRank([]Host{pair[0], pair[1], pair[0], pair[1]}, 3); rank != 1 || size != 2 {
			t.Errorf("%v: local rank %d of %d, want 1 of 2", pair, rank, size)
		}
	}
}

func TestLocalRanksCountUpOnEachHost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		machines := rapid.SliceOfN(rapid.IntRange(0, 5), 1, 40).Draw(t, "machines")
		hosts, total, seen := []Host{}, map[int]int{}, map[int]int{}
		for rank, m := range machines {
			hosts = append(hosts, Host{Name: fmt.Sprintf("n%d.alias%d", m/2, rank), BootID: fmt.Sprint("boot", m%2)})
			total[m]++
		}
		for rank, m := range machines {
			if local, size := LocalRank(hosts, rank); local != seen[m] || size != total[m] {
				t.Fatalf("rank %d is %d of %d, want %d of %d", rank, local, size, seen[m], total[m])
			}
			seen[m]++
		}
	})
}

func TestBootIDIsTheFirstWord(t *testing.T) {
	path := filepath.Join(t.TempDir(), "boot_id")
	if got := firstWord(path); got != "" {
		t.Errorf("unreadable file gave %q", got)
	}
	if err := os.WriteFile(path, []byte(" abc-123 more\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := firstWord(path); got != "abc-123" {
		t.Errorf("got %q", got)
	}
}
