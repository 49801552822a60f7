package job

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/ncclrun/ncclrun/internal/model/exit"
)

func TestALongJobLogsItsProgressUnlessToldNotTo(t *testing.T) {
	for silent, want := range map[bool]int32{false: 2, true: 0} {
		var lines atomic.Int32
		count := zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
			if strings.Contains(message, "so far") {
				lines.Add(1)
			}
		})
		c := &cluster{size: 2, configure: func(_ int, config *Config) {
			config.Log = zerolog.New(nil).Hook(count)
			config.LogsNoProgress = silent
		}}
		c.run(t, func(*Job) error {
			time.Sleep(25 * time.Second)
			return nil
		}).exitsWith(exit.OK)
		if got := lines.Load(); got != want {
			t.Errorf("with LogsNoProgress %t, 25 s gave %d lines of progress, want %d", silent, got, want)
		}
	}
}
