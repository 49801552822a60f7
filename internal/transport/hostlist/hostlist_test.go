package hostlist

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ncclrun/ncclrun/internal/model/human"
)

func TestListsExpandInTheOrderWritten(t *testing.T) {
	for list, want := range map[string]string{
		"gpu[01-03],login1":        "gpu01 gpu02 gpu03 login1",
		"tux[0-3,12,18-20]":        "tux0 tux1 tux2 tux3 tux12 tux18 tux19 tux20",
		"r[1-2]n[01-02]-ib":        "r1n01-ib r1n02-ib r2n01-ib r2n02-ib",
		"10.0.0.[9-10] 10.0.1.1":   "10.0.0.9 10.0.0.10 10.0.1.1",
		"n[098-101]":               "n098 n099 n100 n101",
		"n[09-10,9]":               "n09 n10 n9",
		"z,a[7,2]":                 "z a7 a2",
		" a,\tb\n,, c[1, 3]\u00a0": "a b c1 c3",
		"[1-2]a.Example.org,a_b":   "1a.Example.org 2a.Example.org a_b",
	} {
		got, err := Expand(list)
		if err != nil || !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("Expand(%q) = %q, %v; want %s", list, got, err, want)
		}
	}
}

func TestBadListsAreRefusedWithTheCause(t *testing.T) {
	for list, want := range map[string]string{
		"":                         "names no host",
		",\t,":                     "names no host",
		"a,gpu[01-04":              `"gpu[01-04": a [ is not closed`,
		"gpu[1[2]]":                "a [ is not closed",
		"gpu01-04]":                "a ] has no [",
		"gpu[]":                    "brackets hold numbers and ranges",
		"gpu[1,]":                  "brackets hold numbers and ranges",
		"gpu[a-c]":                 `not "a-c"`,
		"gpu[1-2-3]":               `not "1-2-3"`,
		"gpu[+1]":                  `not "+1"`,
		"n[99999999999999999999]":  "brackets hold numbers and ranges",
		"gpu[4-1]":                 "4-1 runs backward",
		"gpu[1-04]":                "different widths",
		"gpu[001-64]":              "different widths",
		"gpu01:8":                  "character ':'",
		"a;b":                      "character ';'",
		"gpu\x1b":                  `character '\x1b'`,
		"gpü":                      "character 'ü'",
		"gpu\xff":                  "no host name has the character",
		"-gpu1":                    "starts with '-'",
		"gpu[1-3],gpu2":            "host gpu2 is named twice",
		"gpu1,GPU1":                "host GPU1 is named twice",
		strings.Repeat("a", 254):   "at most 253 characters",
		"n[0-9223372036854775807]": "more than 100000 hosts",
		"a[1-99999]b[1-99999]":     "more than 100000 hosts",
	} {
		if got, err := Expand(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Expand(%q) = %q, %v; want an error with %q", list, got, err, want)
		}
	}
}

func TestTheLimitCountsEveryItem(t *testing.T) {
	const full = "a[1-50000],b[1-500]c[1-100]"
	if got, err := Expand(full); err != nil || len(got) != MaxHosts {
		t.Errorf("a list at the limit gave %d hosts and %v", len(got), err)
	}
	if _, err := Expand(full + ",d"); !errors.Is(err, errTooMany) {
		t.Errorf("one more host gave %v", err)
	}
}

func TestExpandUndoesRanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.StringMatching(`[a-z][a-z0-9.-]{0,8}`).Draw(t, "prefix")
		suffix := rapid.StringMatching(`[a-z0-9.-]{0,4}`).Draw(t, "suffix")

		var numbers []int
		var want []string
		next := 0
		for range rapid.IntRange(1, 8).Draw(t, "runs") { // human.Ranges leaves out any after the eighth.
			next += rapid.IntRange(0, 400).Draw(t, "gap")
			for range rapid.IntRange(1, 30).Draw(t, "length") {
				numbers = append(numbers, next)
				want = append(want, fmt.Sprint(prefix, next, suffix))
				next++
			}
		}

		for _, list := range []string{prefix + "[" + human.Ranges(numbers) + "]" + suffix, strings.Join(want, ",")} {
			if got, err := Expand(list); err != nil || !slices.Equal(got, want) {
				t.Fatalf("Expand(%q) = %q, %v; want %q", list, got, err, want)
			}
		}
	})
}

func TestAnyTextGivesPlainNamesOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.StringMatching(`(a|0|7|\[0-2\]|\[|\]|,|-| |é){0,10}`).Draw(t, "list")
		hosts, err := Expand(list)
		if (err == nil) == (len(hosts) == 0) || strings.ContainsAny(strings.Join(hosts, ""), "[], é") {
			t.Fatalf("Expand(%q) = %q, %v", list, hosts, err)
		}
	})
}
