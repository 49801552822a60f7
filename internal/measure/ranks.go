package measure

import (
	"context"
	"fmt"
	"os"

	"github.com/ncclrun/ncclrun/hosthash"
	"github.com/ncclrun/ncclrun/internal/model/plan"
	"github.com/ncclrun/ncclrun/internal/model/result"
	"github.com/ncclrun/ncclrun/internal/transport/exchange"
)

// Process is what each process tells the others of itself.
type Process struct {
	LocalRank, PID int
	Devices        []result.Device
}

// exchangeRanks tells every process, and the job, where each rank runs.
func (s *Session) exchangeRanks() error {
	world := s.Job.World
	mine := Process{LocalRank: world.LocalRank(), PID: os.Getpid()}
	for _, device := range s.Backend.Devices() {
		mine.Devices = append(mine.Devices, device.Info())
	}

	processes, err := exchange.AllGather(context.Background(), world, mine)
	if err != nil {
		return err
	}
	s.Ranks, s.Shared = RanksOf(processes, s.Plan.Split, world.Host)
	s.Job.SetRanks(s.Ranks)
	return nil
}

// RanksOf makes a rank of each device of each process, and reports whether any share a GPU.
func RanksOf(
	processes []Process, split plan.Split, hostOf func(process int) hosthash.Host,
) (ranks []result.Rank, shared bool) {
	usedGPUs := map[string]bool{}
	for number, p := range processes {
		host := hostOf(number)
		for _, device := range p.Devices {
			if device.GPUUUID != "" && usedGPUs[device.GPUUUID] {
				shared = true
			}
			usedGPUs[device.GPUUUID] = true

			ranks = append(ranks, result.Rank{
				Rank:      len(ranks),
				Process:   number,
				Group:     split.Group(number),
				Host:      host.ShortName(),
				HostHash:  fmt.Sprintf("%016x", host.Hash()),
				LocalRank: p.LocalRank,
				PID:       p.PID,
				Device:    device,
			})
		}
	}
	makeHostNamesUnique(ranks, hostOf)
	return ranks, shared
}

// hostKey is equal for two hosts exactly if hosthash.Host.Same holds for them.
type hostKey struct{ shortName, rest string }

func keyOf(host hosthash.Host) hostKey {
	if host.BootID == "" {
		return hostKey{shortName: host.ShortName(), rest: host.Name}
	}
	return hostKey{shortName: host.ShortName(), rest: host.BootID}
}

// makeHostNamesUnique renames different hosts that have the same short name, since findings and checks go by name.
// Each gets its whole hostname, with a number after it if that is taken too.
func makeHostNamesUnique(ranks []result.Rank, hostOf func(process int) hosthash.Host) {
	seen := map[hostKey]bool{}
	hostsNamed := map[string]int{}
	for _, rank := range ranks {
		if key := keyOf(hostOf(rank.Process)); !seen[key] {
			seen[key] = true
			hostsNamed[key.shortName]++
		}
	}

	names := map[hostKey]string{}
	uses := map[string]int{}
	for i, rank := range ranks {
		host := hostOf(rank.Process)
		key := keyOf(host)
		if hostsNamed[key.shortName] == 1 {
			continue
		}
		if names[key] == "" {
			uses[host.Name]++
			names[key] = host.Name
			if uses[host.Name] > 1 {
				names[key] = fmt.Sprintf("%s-%d", host.Name, uses[host.Name])
			}
		}
		ranks[i].Host = names[key]
	}
}
