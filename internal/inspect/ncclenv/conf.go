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
	maxValueBytes = 1023 // NCCL drops the rest of a value.
)

var (
	wellFormed = regexp.MustCompile(`^\w+$`)
	ncclName   = regexp.MustCompile(prefix + `\w+`)
)

// userFile gives the path of the user's own file of settings, or "" if NCCL will read none.
func (s *Settings) userFile(sources Sources) string {
	if named := s.Get("NCCL_CONF_FILE"); named != "" {
		if s.version >= confFileSince {
			return s.findNamedFile(sources, named)
		}
		s.warn("conf_file", "Move the settings to ~/.nccl.conf or the environment.",
			"NCCL ignores NCCL_CONF_FILE before 2.23")
	}

	home := sources.AccountHome
	if s.version >= homeSince {
		home = s.Get("HOME")
	}
	if home == "" {
		return ""
	}
	return path.Join(home, ".nccl.conf")
}

// findNamedFile gives the absolute path of the file that NCCL_CONF_FILE names, or "" if it is not there.
func (s *Settings) findNamedFile(sources Sources, file string) string {
	if !path.IsAbs(file) {
		file = path.Join(sources.Dir, file)
	}
	if _, err := fs.Stat(sources.Root, inRoot(file)); err != nil {
		s.warn("conf_file", "Correct the path, and put the file on every host.",
			"NCCL_CONF_FILE names %q, which cannot be found; NCCL says nothing, and skips ~/.nccl.conf too", file)
		return ""
	}
	return file
}

// inRoot turns an absolute path into a name within Sources.Root.
func inRoot(file string) string { return path.Clean("./" + file) }

// readFile adds the settings of a file. It is normal for the file not to exist.
func (s *Settings) readFile(root fs.FS, file string) {
	text, err := readSmallFile(root, inRoot(file))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		s.warn("conf_file", "Make it a readable text file of NAME=value lines.",
			"cannot read NCCL's settings in %s: %v", file, err)
	case strings.Contains(text, "\x00"):
		s.warn("conf_file", "Save it as UTF-8 with no byte order mark.",
			"%s has NUL bytes, as UTF-16 does, and NCCL stops reading a line at the first", file)
	default:
		for i, line := range strings.Split(text, "\n") {
			s.readLine(line, file, i+1)
		}
	}
}

// readSmallFile refuses what could block or fill memory, such as a pipe or a huge file.
func readSmallFile(root fs.FS, name string) (string, error) {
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

// readLine splits a line at its first "=" and trims nothing, as NCCL does. Its warnings never quote the line, which
// might hold a secret.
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
			fix := fmt.Sprintf("Write %s=value, with nothing before the name or around the =.", meant)
			s.warn("setting_ignored", fix, "%s does not set %s: %s", source, meant, whyIgnored(name, assigns))
		}
		return
	}

	value = value[:min(len(value), maxValueBytes)]
	earlier := s.values[name]
	setInThisFile := strings.HasPrefix(earlier.Source, file+":")
	if setInThisFile && earlier.Value != value {
		s.warn("setting_ignored", "Remove one of the two lines.",
			"%s sets %s again, but NCCL keeps the value of %s", source, name, earlier.Source)
	}
	s.setUnlessSet(Setting{Name: name, Value: value, Source: source})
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
