package rastest

import (
	"fmt"
	"strings"
)

// Silent stands in place of the count of a rank that does not answer.
const Silent = -1

// Comm is a communicator of a made-up job.
type Comm struct {
	// Members has the job's rank at each place.
	Members []int
	// AllReduces and Broadcasts have the count at each place. If one is nil, all its counts are 0.
	AllReduces, Broadcasts []int
}

// Hash is the name of the job's nth communicator, from 0.
func Hash(n int) string { return fmt.Sprintf("%016x", 0xc0+n) }

// Host and PID say where a rank of the job runs. Each has a host of its own.
func Host(rank int) string { return fmt.Sprintf("192.0.2.%d", rank) }
func PID(rank int) int     { return 1000 + rank }

// Report gives the status report in JSON of a job that has these communicators.
func Report(comms ...Comm) string {
	var parts []string
	for n, comm := range comms {
		parts = append(parts, comm.json(Hash(n)))
	}
	return fmt.Sprintf(`{"nccl_version": "2.32.3", "communicators": [%s], "ras": {}}`, strings.Join(parts, ", "))
}

func (c Comm) json(hash string) string {
	var present, missing []string
	for place, rank := range c.Members {
		who := fmt.Sprintf(`"rank": %d, "host": %q, "pid": %d, "nvml_dev": 0`, place, Host(rank), PID(rank))
		if countAt(c.AllReduces, place) == Silent {
			missing = append(missing, fmt.Sprintf(`{%s, "status": {"unresponsive": true}}`, who))
			continue
		}
		present = append(present, fmt.Sprintf(`{%s, "collective_counts": {"AllReduce": %d, "Broadcast": %d}}`,
			who, countAt(c.AllReduces, place), countAt(c.Broadcasts, place)))
	}
	return fmt.Sprintf(`{"hash": "0x%s", "size": %d, "ranks": [%s], "missing_ranks": [%s]}`,
		hash, len(c.Members), strings.Join(present, ", "), strings.Join(missing, ", "))
}

func countAt(counts []int, place int) int {
	if counts == nil {
		return 0
	}
	return counts[place]
}
