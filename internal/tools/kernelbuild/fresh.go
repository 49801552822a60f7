package kernelbuild

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	directive    = regexp.MustCompile(`(?m)^//go:generate go run \S*kernelbuild/fatbin (.*)$`)
	localInclude = regexp.MustCompile(`(?m)^\s*#\s*include\s*"([^"]+)"`)
)

// CheckFresh fails unless each fatbin that goFile generates was made from the present sources and flags.
// It needs no nvcc.
func CheckFresh(goFile string) error {
	text, err := os.ReadFile(goFile)
	if err != nil {
		return err
	}
	lines := directive.FindAllStringSubmatch(string(text), -1)
	if lines == nil {
		return fmt.Errorf("%s generates no fatbin", goFile)
	}
	for _, line := range lines {
		t, err := parse(strings.Fields(line[1]))
		if err != nil {
			return err
		}
		if err := t.checkFresh(); err != nil {
			return fmt.Errorf("%w: run go generate", err)
		}
	}
	return nil
}

// checkFresh compares the digests that were saved with the fatbin to the present ones.
func (t target) checkFresh() error {
	recorded, err := os.ReadFile(t.sumFile())
	if err != nil {
		return err
	}
	sum, err := t.sum()
	if err != nil {
		return err
	}
	if sum != string(recorded) {
		return fmt.Errorf("%s is stale", t.output())
	}
	return nil
}

// sum lists digests of the flags, the fatbin, its source, and every header included in quotes by a relative path.
func (t target) sum() (string, error) {
	var sum strings.Builder
	fmt.Fprintf(&sum, "%x  (flags)\n", sha256.Sum256([]byte(strings.Join(t.flags, " ")+t.nccl)))

	// The list grows as headers are found.
	files := []string{t.output(), t.source}
	for i := 0; i < len(files); i++ {
		content, err := os.ReadFile(files[i])
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&sum, "%x  %s\n", sha256.Sum256(content), files[i])
		for _, include := range localInclude.FindAllSubmatch(content, -1) {
			header := filepath.Join(filepath.Dir(files[i]), string(include[1]))
			_, err := os.Stat(header)
			isExternal := errors.Is(err, fs.ErrNotExist) // nvcc finds it on the include path, as it does nccl.h.
			if !isExternal && !slices.Contains(files, header) {
				files = append(files, header)
			}
		}
	}
	return sum.String(), nil
}
