// Package nightly simulates the reports of a fleet that is checked every night.
package nightly

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ncclrun/ncclrun/internal/format/records"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// Fleet describes like hosts, with a NIC and a rail for each GPU. The same Fleet always gives the same reports.
type Fleet struct {
	Hosts, GPUs int
	// Noise is the standard deviation of every score about its part's true speed, as a fraction. Each part also has a
	// lasting offset, whose deviation is a third of that.
	Noise float64
	Seed  uint64
	// Effects change the true speeds of parts.
	Effects []Effect
	// Away reports whether a host is out of a night's job. It may be nil.
	Away func(night, host int) bool
	// Upgrades is in the order of its nights.
	Upgrades []Upgrade
	// Swaps put new GPUs into slots.
	Swaps []Swap
	// Brief leaves out the samples and the doctor's checks, which are most of a real file.
	Brief bool
}

// Site is where a figure is measured. Index is that of the GPU or the rail. It is 0 for a whole host.
// Host is -1 for the whole job.
type Site struct {
	Stage       string
	Host, Index int
}

// Effect multiplies the true speed at a site on a night. With 0 the trial fails.
type Effect func(night int, at Site) float64

// Upgrade changes the versions that are not empty, from a night on.
type Upgrade struct {
	Night        int
	NCCL, Driver string
}

// Swap gives a slot a GPU with another UUID, from a night on.
type Swap struct{ Night, Host, Index int }

// Decline takes a fraction of the speed from some sites, evenly over so many nights from the first. One night is a
// step, and a negative loss is a gain.
func Decline(first, nights int, loss float64, applies func(Site) bool) Effect {
	return func(night int, at Site) float64 {
		if night < first || !applies(at) {
			return 1
		}
		return 1 - loss*min(1, float64(night-first+1)/float64(nights))
	}
}

// Only selects one site.
func Only(site Site) func(Site) bool { return func(at Site) bool { return at == site } }

// HostName gives the name of a host by its number, from 0.
func HostName(host int) string { return fmt.Sprintf("gpu%04d", host) }

// Started gives the start of a night's check.
func Started(night int) time.Time {
	return time.Date(2026, time.January, 1+night, 2, 0, 0, 0, time.UTC)
}

// FileName gives the name that Write saves a night under.
func FileName(night int) string { return "check-" + Started(night).Format(time.DateOnly) + ".json" }

// Write saves so many nights, from 0, into a folder as --json would.
func (f Fleet) Write(dir string, nights int) error {
	var writers errgroup.Group
	writers.SetLimit(runtime.GOMAXPROCS(0))
	for night := range nights {
		writers.Go(func() error { return Save(filepath.Join(dir, FileName(night)), f.Report(night)) })
	}
	return writers.Wait()
}

// Save writes one report as --json would.
func Save(path string, report *result.Report) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	if err = records.JSON(out, report); err == nil {
		err = out.Flush()
	}
	return errors.Join(err, file.Close())
}
