// Package hosthash tells which ranks of a job run on the same host.
package hosthash

import (
	"fmt"
	"os"
	"strings"
)

const bootIDPath = "/proc/sys/kernel/random/boot_id"

// Host identifies a machine, or a container with a hostname of its own.
type Host struct {
	Name   string // The whole hostname.
	BootID string // The kernel's random id for this boot, or empty if it could not be read.
}

// Local identifies the host that this process runs on.
func Local() (Host, error) {
	name, err := os.Hostname()
	if err != nil {
		return Host{}, fmt.Errorf("reading the hostname: %w", err)
	}
	return Host{Name: name, BootID: firstWord(bootIDPath)}, nil
}

// firstWord returns the first word of a file. For an unreadable file it returns "", which leaves the hostname alone
// to identify the host.
func firstWord(path string) string {
	text, _ := os.ReadFile(path)
	words := strings.Fields(string(text))
	if len(words) == 0 {
		return ""
	}
	return words[0]
}

// ShortName returns the hostname up to its first dot.
func (h Host) ShortName() string {
	short, _, _ := strings.Cut(h.Name, ".")
	return short
}

// Hash returns the DJB2a hash of the short name followed by the boot id.
// Different hosts can have the same hash: compare them with [Host.Same].
func (h Host) Hash() uint64 { return DJB2a(h.ShortName() + h.BootID) }

// Same reports whether h and other are one host. Without a boot id the whole names must match,
// as nothing else tells node1.rack1 from node1.rack2.
func (h Host) Same(other Host) bool {
	if h.BootID == "" {
		return h == other
	}
	return h.BootID == other.BootID && h.ShortName() == other.ShortName()
}

// DJB2a returns Bernstein's 64-bit hash of text, in its xor form.
func DJB2a(text string) uint64 {
	hash := uint64(5381)
	for i := range len(text) {
		hash = hash*33 ^ uint64(text[i])
	}
	return hash
}

// LocalRank returns a rank's place among the ranks on its host, and how many those are.
// hosts holds every rank's host, in rank order.
func LocalRank(hosts []Host, rank int) (localRank, localSize int) {
	mine := hosts[rank]
	hash := mine.Hash()
	for other, host := range hosts {
		if host.Hash() != hash || !host.Same(mine) {
			continue
		}
		localSize++
		if other < rank {
			localRank++
		}
	}
	return localRank, localSize
}
