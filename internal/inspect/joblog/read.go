package joblog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ncclrun/ncclrun/internal/model/activity"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// The limits of one file.
const (
	MaxBytes = 16 << 30
	// MaxEvents is the most lines that are kept: errors, and those that say where a rank runs. A repeat does not count.
	MaxEvents = 300_000
	// MaxRanks is the size of the largest job. A higher number is not taken for a rank.
	MaxRanks = activity.MaxRanks
)

const (
	// A longer line, such as a progress bar's, is read in parts that overlap by maxMessageBytes.
	maxLineBytes    = 256 << 10
	maxMessageBytes = 4 << 10
)

var (
	errTooLarge = fmt.Errorf("it is larger than %s; give its end, as from tail -c 1G", human.Bytes(MaxBytes))
	errTooMany  = fmt.Errorf("it has more than %d lines of errors and ranks; give the part that is of one run",
		MaxEvents)
)

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Recognize reports whether the first bytes of a file are text: UTF-8, or UTF-16 with a byte order mark.
func Recognize(head []byte) bool {
	text, _, _ := transform.Bytes(decoder(), head) // What cannot be decoded is judged below.

	// A log may have a few stray bytes, as where two ranks tore a character.
	odd := 0
	for _, r := range string(text) {
		if r == utf8.RuneError || r < '\a' || r > '\r' && r < ' ' && r != '\x1b' {
			odd++
		}
	}
	return len(text) > 0 && odd <= len(text)/50
}

// Read reads a file or a pipe. Several goroutines may call it at once.
func Read(path string) (*Log, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()

	if info, err := in.Stat(); err == nil && info.Size() > MaxBytes {
		return nil, fmt.Errorf("cannot use %s: %w", path, errTooLarge)
	}
	log, err := read(path, in)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	return log, nil
}

var slurmFileName = lazily(`^slurm-(\d{1,10})\.(?:out|err)$`)

func read(path string, in io.Reader) (*Log, error) {
	r := newReader(path)
	if match := slurmFileName().FindStringSubmatch(filepath.Base(path)); match != nil {
		r.log.slurmJob = number(match[1])
	}

	// A pipe has no size, so the limit is applied while reading too.
	limited := &io.LimitedReader{R: in, N: MaxBytes + 1}
	lines := bufio.NewReaderSize(transform.NewReader(limited, decoder()), maxLineBytes)
	for {
		text, err := nextPart(lines)
		r.readPart(text)
		switch {
		case len(r.log.events) > MaxEvents:
			return nil, errTooMany
		case limited.N == 0:
			return nil, errTooLarge
		case errors.Is(err, io.EOF):
			return r.finish(), nil
		case err != nil:
			return nil, err
		}
	}
}

// nextPart gives a line with its end, or the next part of a long one. It is valid until the next call.
func nextPart(lines *bufio.Reader) ([]byte, error) {
	text, _ := lines.Peek(lines.Buffered()) // What is buffered is always there.
	end := bytes.IndexByte(text, '\n')
	if end < 0 {
		var err error
		text, err = lines.Peek(maxLineBytes)
		end = bytes.IndexByte(text, '\n')
		if end < 0 && err != nil {
			return text, err
		}
	}
	if end < 0 {
		_, err := lines.Discard(len(text) - maxMessageBytes)
		return text, err
	}
	_, err := lines.Discard(end + 1)
	return text[:end+1], err
}
