package job

import "testing"

func TestMemoryAdvice(t *testing.T) {
	const start = "this would be faster with --memory "
	for _, c := range []struct {
		budget, events   int64
		processes, cores int
		want             string
	}{
		{DefaultMemory, 10e6, 16, 16,
			start + "3GiB, which lets kernspan work on 16 processes at once and sort without a temporary file"},
		{DefaultMemory, 10e6, 16, 2, start + "3GiB, which lets kernspan sort without a temporary file"},
		{DefaultMemory, 1e9, 1024, 16, start + "2GiB, which lets kernspan work on 16 processes at once"},
		{DefaultMemory, 1e9, 1024, 2, ""},
		{4 << 30, 10e6, 16, 16, ""},
		{DefaultMemory, 10e6, 1, 16, ""},
		{DefaultMemory, 1e6, 16, 16, ""},
	} {
		if got := memoryAdvice(c.budget, c.events, c.processes, c.cores); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
