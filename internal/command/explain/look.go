package explain

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/ncclrun/ncclrun/internal/format/recording"
	"github.com/ncclrun/ncclrun/internal/model/activity"
)

// request asks a host's process for the recordings in its folders.
type request struct {
	// Keep is how many of each record's last operations to send.
	Keep int
	// Have are the paths of the recordings that the coordinator holds, and that will change no more.
	Have []string
}

// sighting is the answer to a request.
type sighting struct {
	// Records are in gob's encoding, which is several times shorter than JSON.
	Records []byte
	// Problem is the first error that reading gave, or "".
	Problem string
}

// look reads this host's recordings. A folder that is not there is no problem, since the job may not have started.
func look(paths []string, r request) sighting {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
	files, err := listFiles(paths)
	problems := []error{err}

	var records []*activity.Record
	for _, f := range files {
		if f.isPipe || slices.Contains(r.Have, f.path) {
			continue
		}
		record, err := readIfRecording(f.path)
		problems = append(problems, err)
		if record != nil {
			records = append(records, trim(record, r.Keep))
		}
	}

	var encoded bytes.Buffer
	problems = append(problems, gob.NewEncoder(&encoded).Encode(records))
	answer := sighting{Records: encoded.Bytes()}
	if i := slices.IndexFunc(problems, func(err error) bool { return err != nil }); i >= 0 {
		answer.Problem = problems[i].Error()
	}
	return answer
}

// readIfRecording gives nil for any other file, and for one that has just been removed.
func readIfRecording(path string) (record *activity.Record, err error) {
	head, err := readHead(path)
	if err == nil && recording.Recognize(head) {
		record, err = readRecording(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return record, err
}

// trim drops all but the last operations, and keeps every unfinished one with the one before it.
func trim(record *activity.Record, keep int) *activity.Record {
	first := max(0, len(record.Operations)-keep)
	isUnfinished := func(o activity.Operation) bool { return o.State != activity.Completed }
	if i := slices.IndexFunc(record.Operations, isUnfinished); i >= 0 && !record.LaunchesOnly {
		first = min(first, max(0, i-1))
	}
	if first > 0 {
		record.Operations = slices.Clone(record.Operations[first:])
		record.Dropped += int64(first)
	}
	return record
}

func (s sighting) decode() (records []*activity.Record, err error) {
	err = gob.NewDecoder(bytes.NewReader(s.Records)).Decode(&records)
	return records, err
}
