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

// CheckFresh fails unless each fatbin that goFile generates was made from today's sources and flags. It needs no nvcc.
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
		j, err := parse(strings.Fields(line[1]))
		if err != nil {
			return err
		}
		if err := j.checkFresh(); err != nil {
			return fmt.Errorf("%w: run go generate", err)
		}
	}
	return nil
}

func (j job) checkFresh() error {
	recorded, err := os.ReadFile(j.sumFile())
	if err != nil {
		return err
	}
	sum, err := j.sum()
	if err == nil && sum != string(recorded) {
		return fmt.Errorf("%s is stale", j.output())
	}
	return err
}

// sum lists digests of the flags, the fatbin, its source, and every header included in quotes by a relative path.
func (j job) sum() (string, error) {
	var sum strings.Builder
	fmt.Fprintf(&sum, "%x  (flags)\n", sha256.Sum256([]byte(strings.Join(j.flags, " ")+j.nccl)))
	files := []string{j.output(), j.source}
	for i := 0; i < len(files); i++ {
		content, err := os.ReadFile(files[i])
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&sum, "%x  %s\n", sha256.Sum256(content), files[i])
		for _, include := range localInclude.FindAllSubmatch(content, -1) {
			header := filepath.Join(filepath.Dir(files[i]), string(include[1]))
			if _, err := os.Stat(header); !errors.Is(err, fs.ErrNotExist) && !slices.Contains(files, header) {
				files = append(files, header)
			}
		}
	}
	return sum.String(), nil
}
