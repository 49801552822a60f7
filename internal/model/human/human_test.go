package human

import "testing"

func TestFormatting(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Bytes(0), "0 B"},
		{Bytes(1000), "1000 B"},
		{Bytes(8 << 10), "8 KiB"},
		{Bytes(100 << 20), "100 MiB"},
		{Bytes(3 << 29), "1.5 GiB"},
		{Bytes(1<<20 + 1<<14), "1.02 MiB"},
		{Microseconds(9.876), "9.88 us"},
		{Microseconds(123456), "123.5 ms"},
		{Microseconds(2e6), "2.00 s"},
		{Bandwidth(0.0119), "11.90 MB/s"},
		{Bandwidth(1217.4), "1217 GB/s"},
		{Percent(0.025), "2.5%"},
		{Count(1, "rank"), "1 rank"},
		{Count(0, "GPU"), "0 GPUs"},
		{Ranks([]int{2}), "rank 2"},
		{Ranks([]int{0, 1, 2, 3, 8}), "ranks 0-3, 8"},
		{Ranges([]int{0, 2, 4, 6, 8, 10, 12, 14, 16, 18}), "0, 2, 4, 6, 8, 10, 12, 14 and 2 more"},
		{Line("a\nb\x1b[2J"), "a b [2J"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
