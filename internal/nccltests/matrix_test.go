package nccltests

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMatrixAsPeopleSaveIt(t *testing.T) {
	want := [][]int64{{0, 2048}, {192, 16}}
	for _, text := range []string{
		"0 1024\n100 8\n",
		"  0\t 1024 \n\n100\t8",
		"\ufeff0,1024\r\n100,8\r\n\r\n",
		"0; 1024;\n;;\n100; 8;\n",
		"\"0\",\"1024\"\n\"100\",\"8\"\n",
		"# from numpy\n0.0e+00 1.024e+03\n1.0e+02 8.0e+00\n",
		"0 0x400\n100 010\n",
		"\xff\xfe0\x00\t\x001\x000\x002\x004\x00\n\x001\x000\x000\x00\t\x008\x00",
	} {
		got, err := readMatrix(strings.NewReader(text), 2)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
}

func TestBadMatricesAreRefusedByLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "empty",
		"1 2\n\n3\n":                 "line 3 has 1 values",
		"1 2\n3 4\n5 6\n":            "line 3 is row 3",
		"1 2\n":                      "square",
		"a,b\n1,2\n3,4\n":            `line 1: value 1, "a"`,
		"1,,3\n":                     `line 1: value 2, ""`,
		"1 2\n3 -4\n":                `line 2: value 2, "-4"`,
		"1 nan\n3 4\n":               `"nan"`,
		"1 1K\n3 4\n":                `"1K"`,
		"1,024 2,048\n3 4\n":         `"024 2"`,
		"1,\"1,024\"\n3,4\n":         `"1,024"`,
		"1,5;2\n3;4\n":               `"1,5"`,
		"0;1.024\n3;4\n":             `"1.024"`,
		"1 2\r3 4\r":                 "bare CR",
		"1e30\n":                     "no GPU holds",
		strings.Repeat("0 ", 9000):   "limit of 8192",
		strings.Repeat("0", 2<<20-1): "limit of 1 MiB",
	} {
		if _, err := readMatrix(strings.NewReader(text), 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}
