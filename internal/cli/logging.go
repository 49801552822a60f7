package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/ncclrun/ncclrun/bootstrap"
)

func (in *invocation) logFlags() {
	in.flags.Var(oneOf(&in.logLevel, "debug", "info", "warn", "error"), "log-level",
		"the `level` of stderr's logs: debug, info, warn or error")
	in.flags.Var(oneOf(&in.logFormat, "console", "json"), "log-format", "their `format`: console or json")
}

// logger makes the logger that the flags ask for. By default a drop-in run is as quiet on stderr as nccl-tests.
func (in *invocation) logger() zerolog.Logger {
	level, _ := zerolog.ParseLevel(in.logLevel) // The flag accepts only valid levels.
	if in.dropIn && !in.flags.Changed("log-level") {
		level = zerolog.ErrorLevel
	}

	out := in.stderr
	if in.logFormat != "json" {
		out = zerolog.ConsoleWriter{
			Out:          in.stderr,
			NoColor:      !wantsColour(in.stderr),
			PartsExclude: []string{zerolog.TimestampFieldName},
			FormatLevel:  func(level any) string { return fmt.Sprintf("ncclrun: %s:", level) },
		}
	}
	if in.dropIn { // Scripts merge the two streams.
		out = in.rewording.Logs(out)
	}

	log := zerolog.New(out).Level(level)
	if in.logFormat == "json" {
		return log.With().Timestamp().Logger()
	}
	return log
}

// wantsColour reports whether out is a terminal that should get colour. Under a launcher it never is, because a
// launcher may give its ranks a terminal even when its own output goes to a file.
func wantsColour(out io.Writer) bool {
	file, isFile := out.(*os.File)
	isTerminal := isFile && term.IsTerminal(int(file.Fd()))
	return isTerminal && os.Getenv("NO_COLOR") == "" && bootstrap.Launched().Size == 0
}
