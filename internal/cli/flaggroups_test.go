package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func helpOf(c subcommand, flags *pflag.FlagSet) string {
	help := new(strings.Builder)
	writeHelp(help, c, flags)
	return help.String()
}

func TestHelpShowsEveryFlagOnce(t *testing.T) {
	for _, c := range subcommands() {
		flags := c.flagSet()
		flags.Bool("in-no-group", false, "a flag that was just added")
		help := helpOf(c, flags)
		flags.VisitAll(func(flag *pflag.Flag) {
			entry := regexp.MustCompile(`(?m)^  (-\w,|   ) --` + flag.Name + `[ \[]`)
			if n := len(entry.FindAllString(help, -1)); n != 1 {
				t.Errorf("the help of %s has %d entries for --%s, want 1", c.title(), n, flag.Name)
			}
		})
	}
}

func TestCommonFlagsComeFirst(t *testing.T) {
	c := checkCommand()
	help := helpOf(c, c.flagSet())
	var places []int
	for _, text := range []string{
		"\nCommon flags:\n", "  --level ", "  --json ", "\nWhat passes:\n", "  --baseline ",
		"\nHow the ranks meet:\n", "  --token-file ", "\nExit codes: ",
	} {
		places = append(places, strings.Index(help, text))
	}
	if places[0] < 0 || !slices.IsSorted(places) {
		t.Errorf("headings and flags are at %v, which is out of order, in:\n%s", places, help)
	}
}

func TestGroupsNameOnlyFlagsThatExist(t *testing.T) {
	defined := map[string]bool{}
	for _, c := range subcommands() {
		flags := c.flagSet()
		flags.VisitAll(func(flag *pflag.Flag) { defined[flag.Name] = true })
		for _, name := range c.common {
			if flags.Lookup(name) == nil {
				t.Errorf("%s names --%s as common, and has no such flag", c.title(), name)
			}
		}
	}
	for _, h := range flagHeadings {
		for _, name := range h.names {
			if !defined[name] {
				t.Errorf("%q lists --%s, which no command has", h.heading, name)
			}
		}
	}
}
