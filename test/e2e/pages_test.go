package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ncclrun/ncclrun/internal/testutil/testenv"
)

// pages gives the paths of the checkout's pages that match any of the patterns. Each must match some.
func pages(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(testenv.Root(t), pattern))
		if err != nil || len(matches) == 0 {
			t.Fatalf("no page matches %s: %v", pattern, err)
		}
		paths = append(paths, matches...)
	}
	return paths
}

// unrunCommands gives a page's commands that are in no transcript: those of other blocks, and of a table's last cell.
func unrunCommands(markdown string) (scripts []string) {
	for _, block := range codeBlocks(markdown) {
		if block.language == "sh" || block.language == "crontab" {
			scripts = append(scripts, block.text)
		}
	}
	for _, cell := range regexp.MustCompile("(?m)\\| `([^`]+)` \\|$").FindAllStringSubmatch(markdown, -1) {
		scripts = append(scripts, cell[1])
	}
	return scripts
}

func TestAPagesUnrunCommandsNameFlagsAndFilesThatExist(t *testing.T) {
	hostOnly(t)
	invocation := regexp.MustCompile(`(?m)(?:^| )((?:ncclrun|\w+_perf) ([a-z_]*)[^&|>;\n]*)`)
	kubectl := regexp.MustCompile(`kubectl .*`) // There ncclrun is the name of a Job.
	deployed := regexp.MustCompile(`deploy/\S+`)
	plugin := regexp.MustCompile(`libnccl-[\w-]+\.so`)

	invocations := 0
	for _, page := range pages(t, "README.md", "docs/guides/*.md") {
		for _, script := range unrunCommands(read(t, page)) {
			shell(t, `bash -n -c "$script"`, "script="+script).exits(0)
			for _, match := range invocation.FindAllStringSubmatch(kubectl.ReplaceAllString(script, ""), -1) {
				// Flags are read in order, so a bad one is refused before --help is seen. The help then names the
				// command or the collective, if there is such a one.
				run(t, 0, match[1]+" --help").exits(0).says(`\b` + match[2] + `\b`)
				invocations++
			}
			for _, name := range deployed.FindAllString(script, -1) {
				if !fileExists(filepath.Join(testenv.Root(t), name)) {
					t.Errorf("%s names %s, which does not exist", page, name)
				}
			}
			for _, name := range plugin.FindAllString(script, -1) {
				if !fileExists(program(t, name)) {
					t.Errorf("%s names %s, which is not built", page, name)
				}
			}
		}
	}
	if invocations < 10 {
		t.Errorf("only %d lines of ncclrun were found, and the README alone has more", invocations)
	}
}

// hasAnchor reports whether a page has a heading to which GitHub would give this anchor.
func hasAnchor(markdown, anchor string) bool {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(markdown, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		if strings.ReplaceAll(words, " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestLinksBetweenPagesLeadSomewhere(t *testing.T) {
	hostOnly(t)
	localLink := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	for _, page := range pages(t, "*.md", "docs/*.md", "docs/guides/*.md") {
		prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(read(t, page), "")
		for _, link := range localLink.FindAllStringSubmatch(prose, -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if !fileExists(target) || anchor != "" && !hasAnchor(read(t, target), anchor) {
				t.Errorf("%s has a link to nowhere: [%s", page, link[0])
			}
		}
	}
}
