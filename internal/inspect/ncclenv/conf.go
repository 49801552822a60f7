package ncclenv

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

const (
	maxFileBytes  = 256 << 10
	maxValueBytes = 1023 // NCCL drops the rest
)

var (
	wellFormed = regexp.MustCompile(`^\w+$`)
	ncclName   = regexp.MustCompile(prefix + `\w+`)
)

func inRoot(file string) string { return path.Clean("./" + file) }

func (s *Settings) readFile(root fs.FS, file string) {
	text, err := readSmall(root, inRoot(file))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		s.warn("conf_file", "Make it a readable text file of NAME=value lines.", "cannot read NCCL's settings in %s: %v", file, err)
	case strings.Contains(text, "\x00"):
		s.warn("conf_file", "Save it as UTF-8 with no byte order mark.", "%s has NUL bytes, as UTF-16 does, and NCCL stops reading a line at the first", file)
	default:
		for i, line := range strings.Split(text, "\n") {
			s.readLine(line, file, i+1)
		}
	}
}

func readSmall(root fs.FS, name string) (string, error) {
	info, err := fs.Stat(root, name)
	switch {
	case err != nil:
		return "", err
	case name == "dev/null":
		return "", nil
	case !info.Mode().IsRegular():
		return "", errors.New("not a regular file")
	case info.Size() > maxFileBytes:
		return "", fmt.Errorf("larger than %d KiB", maxFileBytes>>10)
	}
	data, err := fs.ReadFile(root, name)
	return string(data), err
}

// readLine splits at the first "=" and trims nothing, as NCCL does. Messages quote no line, which might hold a secret.
func (s *Settings) readLine(line, file string, number int) {
	if s.version >= crlfSince {
		line = strings.TrimSuffix(line, "\r")
	}
	if strings.HasPrefix(strings.TrimLeft(line, " \t\ufeff"), "#") {
		return
	}
	source := fmt.Sprintf("%s:%d", file, number)
	name, value, assigns := strings.Cut(line, "=")
	if !assigns || !wellFormed.MatchString(name) {
		if meant := ncclName.FindString(name); meant != "" {
			s.warn("setting_ignored", fmt.Sprintf("Write %s=value, with nothing before the name or around the =.", meant),
				"%s does not set %s: %s", source, meant, whyIgnored(name, assigns))
		}
		return
	}
	value = value[:min(len(value), maxValueBytes)]
	if first := s.values[name]; strings.HasPrefix(first.Source, file+":") && first.Value != value {
		s.warn("setting_ignored", "Remove one of the two lines.", "%s sets %s again, but NCCL keeps the value of %s", source, name, first.Source)
	}
	s.set(Setting{name, value, source})
}

func whyIgnored(name string, assigns bool) string {
	switch {
	case !assigns:
		return "the line has no ="
	case strings.HasPrefix(name, "\ufeff"):
		return "NCCL takes the file's byte order mark as part of the name"
	case strings.HasPrefix(name, "export "):
		return `the file is no shell script, and NCCL takes "export" as part of the name`
	}
	return "NCCL takes all before the =, spaces and quotes too, as the name"
}
