package hosthash

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// collidingHosts finds two hosts of different names that have the same hash.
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

		// Machines share short names and boot ids, but never both. Each rank has a domain of its own.
		var hosts []Host
		total := map[int]int{}
		for rank, m := range machines {
			hosts = append(hosts, Host{Name: fmt.Sprintf("n%d.alias%d", m/2, rank), BootID: fmt.Sprint("boot", m%2)})
			total[m]++
		}

		seen := map[int]int{}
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
		t.Errorf("an unreadable file gave %q, want nothing", got)
	}

	if err := os.WriteFile(path, []byte(" abc-123 more\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := firstWord(path); got != "abc-123" {
		t.Errorf("got %q, want abc-123", got)
	}
}
