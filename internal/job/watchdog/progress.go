package watchdog

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Progress is how far one process has come. All processes take the same steps, so the one that has taken the fewest
// is the one that the others wait for. Its zero value is ready for use.
type Progress struct {
	ticks atomic.Uint64

	mutex  sync.Mutex
	phase  string
	detail fmt.Stringer
	step   uint64
	aside  bool
	// seenTicks is the value of ticks at the last look, and seenAt is when that value was first seen.
	seenTicks uint64
	seenAt    time.Time
}

// Enter starts the next step. detail says what it works on, and may be nil.
func (p *Progress) Enter(phase string, detail fmt.Stringer) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.phase = phase
	p.detail = detail
	p.step++
	p.aside = false
	p.Tick()
}

// Current gives the arguments of the last Enter.
func (p *Progress) Current() (phase string, detail fmt.Stringer) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.phase, p.detail
}

// Align makes the count of steps equal again on processes that have each taken their own. All of them call it.
// It skips ahead, so that the next step is a multiple of 2^32.
func (p *Progress) Align() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.step |= 1<<32 - 1
}

// StandAside says, until the next step, that the process has no part in the work that it waits for.
func (p *Progress) StandAside() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.aside = true
}

// StepBack uncounts the last step. A process that is made to hang then looks like one that never reached it.
func (p *Progress) StepBack() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.step--
}

// Tick shows that the work is moving. It reads no clock, so it is cheap enough for a timed loop.
func (p *Progress) Tick() { p.ticks.Add(1) }

// idle is the time since the last tick. A tick is dated when it is first seen here, and the watchdog looks often.
func (p *Progress) idle() time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if ticks := p.ticks.Load(); ticks != p.seenTicks || p.seenAt.IsZero() {
		p.seenTicks = ticks
		p.seenAt = time.Now()
	}
	return time.Since(p.seenAt)
}

// state describes the current step, with no failure.
func (p *Progress) state() State {
	idle := p.idle()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	s := State{Phase: p.phase, Step: p.step, Idle: idle, Aside: p.aside}
	if p.detail != nil {
		s.Detail = p.detail.String()
	}
	return s
}
