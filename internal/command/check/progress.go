package check

import (
	"time"

	"github.com/ncclrun/ncclrun/internal/backend/stress"
	"github.com/ncclrun/ncclrun/internal/model/human"
	"github.com/ncclrun/ncclrun/internal/model/result"
)

// These are rough, and serve only to tell the user of a deep check how far it has come.
const (
	patternsTake = 20 * time.Second
	setUpTakes   = 3 * time.Second
)

// progress counts the work of a deep check by the time that it should take. The total is 0 at other levels.
type progress struct{ done, total time.Duration }

// estimate tells the user how long a deep check should take.
func (r *runner) estimate() {
	if r.options.Level != Deep {
		return
	}
	const otherSetUps = 8
	hosts := len(r.hostsOf(r.working()))
	setUps := min(len(r.working())/hosts, result.MaxMatrix) + hosts + otherSetUps
	loads, each := r.loads()
	r.progress.total = time.Duration(setUps)*setUpTakes + time.Duration(loads)*each +
		time.Duration(len(stress.Types()))*efforts[Deep].products + patternsTake
	minutes := max(1, int(r.progress.total.Round(time.Minute).Minutes()))
	r.job.Log.Info().Msgf("a deep check of these hosts takes roughly %s", human.Count(minutes, "minute"))
}

// advance counts some work as done. It stops short of the end, since retests take what they need.
func (r *runner) advance(by time.Duration) {
	r.progress.done = min(r.progress.done+by, r.progress.total/100*99)
	r.job.SetProgress(int64(r.progress.done), int64(r.progress.total))
}
