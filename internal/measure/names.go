package measure

import (
	"fmt"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// tellNamesakesApart gives different hosts that have one short name a name each, since findings and checks go by name:
// the whole hostname where that differs, and otherwise a number after it.
func tellNamesakesApart(ranks []result.Rank, hostOf func(process int) hosthash.Host) {
	type identity struct{ short, rest string }
	identify := func(h hosthash.Host) identity {
		if h.BootID == "" {
			return identity{h.ShortName(), h.Name}
		}
		return identity{h.ShortName(), h.BootID}
	}
	seen, namesakes := map[identity]bool{}, map[string]int{}
	for _, rank := range ranks {
		if id := identify(hostOf(rank.Process)); !seen[id] {
			seen[id] = true
			namesakes[id.short]++
		}
	}
	names, uses := map[identity]string{}, map[string]int{}
	for i, rank := range ranks {
		host := hostOf(rank.Process)
		id := identify(host)
		if namesakes[id.short] == 1 {
			continue
		}
		if names[id] == "" {
			uses[host.Name]++
			if names[id] = host.Name; uses[host.Name] > 1 {
				names[id] = fmt.Sprintf("%s-%d", host.Name, uses[host.Name])
			}
		}
		ranks[i].Host = names[id]
	}
}
