package job

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/internal/model/result"
)

// waitForAnnouncement is how long stdout may take over a failure, before that is logged as well.
const waitForAnnouncement = 5 * time.Second

// announce prints findings that end the job. If they are meant for a stdout that is stalled or broken, it logs them.
func (r *results) announce(findings ...result.Finding) {
	if r.config.Announce == nil || len(findings) == 0 {
		r.logFindings(findings)
		return
	}

	stalled := time.AfterFunc(waitForAnnouncement, func() { r.logFindings(findings) })
	for _, finding := range findings {
		r.config.Announce(finding)
	}
	var err error
	if r.config.Drain != nil {
		err = r.config.Drain()
	}
	if stalled.Stop() && err != nil {
		r.logFindings(findings)
	}
}

func (r *results) logFindings(findings []result.Finding) {
	for _, finding := range findings {
		level, text := zerolog.ErrorLevel, finding.Message
		if finding.Severity == result.Warning {
			level = zerolog.WarnLevel
		}
		if finding.Fix != "" {
			text += "\n" + finding.Fix
		}
		r.config.Log.WithLevel(level).Msg(text)
	}
}
