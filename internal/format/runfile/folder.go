package runfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ncclrun/ncclrun/internal/model/exit"
	"github.com/ncclrun/ncclrun/internal/model/grouping"
	"github.com/ncclrun/ncclrun/internal/model/human"
)

// MaxFolderEntries is the most entries that a folder of runs may have.
const MaxFolderEntries = 20_000

// Folder lists the files of a folder that may hold runs.
type Folder struct {
	// Paths is sorted by name.
	Paths   []string
	Skipped []Skipped
}

// Skipped is an entry of a folder that gave no run.
type Skipped struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// otherOutputs are the endings of the files that are saved beside runs, and hold none.
var otherOutputs = []string{".csv", ".prom", ".html", ".png", ".svg", ".pdf", ".md"}

// IsFolder reports whether a path is a folder, or a link to one.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// ListFolder lists a folder without opening its files, so some of them may yet prove to hold no run.
func ListFolder(dir string) (Folder, error) {
	names, err := namesIn(dir)
	if err != nil {
		return Folder{}, exit.Errorf(exit.Internal, "cannot read the folder of runs: %w", err)
	}

	var folder Folder
	for _, name := range names {
		path := filepath.Join(dir, name)
		if reason := reasonToSkip(path); reason != "" {
			folder.Skipped = append(folder.Skipped, Skipped{Name: path, Reason: reason})
		} else {
			folder.Paths = append(folder.Paths, path)
		}
	}
	return folder, nil
}

func namesIn(dir string) ([]string, error) {
	// Opening a FIFO would wait for a writer.
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", dir)
	}
	in, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer in.Close()

	names, err := in.Readdirnames(MaxFolderEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(names) > MaxFolderEntries {
		return nil, fmt.Errorf("%s has over %d entries; move the oldest away", dir, MaxFolderEntries)
	}
	slices.Sort(names)
	return names, nil
}

func reasonToSkip(path string) string {
	info, err := os.Stat(path)
	switch {
	case strings.HasPrefix(filepath.Base(path), "."):
		return "it is hidden" // So is a file that is still being written.
	case err != nil:
		return reasonOf(path, err)
	case info.IsDir():
		return "it is a folder"
	case !info.Mode().IsRegular():
		return "it is not a plain file"
	case slices.Contains(otherOutputs, strings.ToLower(filepath.Ext(path))):
		return "it is not a saved run"
	}
	return ""
}

// reasonOf gives an error's cause without the file's name, so that files with one cause share a note.
func reasonOf(path string, err error) string {
	if pathErr, hasPath := errors.AsType[*fs.PathError](err); hasPath {
		return pathErr.Err.Error()
	}
	return strings.TrimPrefix(err.Error(), "cannot use "+path+": ")
}

// DescribeSkipped gives a note for each reason, which names the first few files that have it.
func DescribeSkipped(skipped []Skipped) []string {
	const mostNotes = 10

	var notes []string
	left := len(skipped)
	for _, alike := range grouping.By(skipped, func(s Skipped) string { return s.Reason }) {
		if len(notes) == mostNotes {
			return append(notes, fmt.Sprintf("Left out %d more, for other reasons.", left))
		}
		var names []string
		for _, s := range alike {
			names = append(names, filepath.Base(s.Name))
		}
		notes = append(notes, human.Line(fmt.Sprintf("Left out %s: %s.", human.List(names), alike[0].Reason)))
		left -= len(alike)
	}
	return notes
}
