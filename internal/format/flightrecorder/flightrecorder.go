// Package flightrecorder reads the dumps of PyTorch's flight recorder, as pickles or as JSON.
// It runs nothing from a file. See docs/flight-recorder.md.
package flightrecorder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/ncclrun/ncclrun/internal/model/activity"
)

var (
	errCutShort = errors.New("it is cut short, as when a process is killed while it writes its dump")
	errNoDump   = errors.New("it is not a dump of PyTorch's flight recorder")
)

// Read reads one process's dump. Several goroutines may call it at once.
// Records share their member lists and stacks, so callers must not change those.
func Read(path string) (*activity.Record, error) {
	data, modified, err := readFile(path)
	if err != nil {
		return nil, err
	}
	d, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("cannot use %s: %w", path, err)
	}
	record := d.record(rankInName(path), modified)
	record.Path = path
	return record, nil
}

func readFile(path string) (data []byte, modified time.Time, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, time.Time{}, err
	}
	if info.Size() > maxBytes {
		return nil, time.Time{}, fmt.Errorf("cannot use %s: %w", path, errTooLarge)
	}

	// A pipe has no size, so parse applies the limit again.
	buffer := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = buffer.ReadFrom(io.LimitReader(file, maxBytes+1))
	return buffer.Bytes(), info.ModTime(), err
}

func parse(data []byte) (*dump, error) {
	read := parseJSON
	switch {
	case len(data) > maxBytes:
		return nil, errTooLarge
	case len(data) == 0:
		return nil, errCutShort
	case data[0] == opProtocol:
		read = parsePickle
	}
	d, err := read(data)
	if err != nil {
		return nil, err
	}
	return d, d.validate()
}

// trailingNumber matches the number that ends a name, before any extensions. An extension starts with a letter.
var trailingNumber = regexp.MustCompile(`(\d+)(\.[A-Za-z]+)*$`)

// rankInName gives the rank that PyTorch appends to a dump's name, since the dump itself does not hold it.
func rankInName(path string) int {
	match := trailingNumber.FindStringSubmatch(filepath.Base(path))
	if match == nil {
		return activity.UnknownRank
	}
	rank, err := strconv.Atoi(match[1])
	if err != nil || rank >= maxRanks {
		return activity.UnknownRank
	}
	return rank
}
