package child

import "testing"

// A process chooses its name, which is the first field.
func FuzzParseStatus(f *testing.F) {
	const rest = "\nPPid:\t7\nSigBlk:\t0000000000004000\nSigIgn:\t0000000000001000\nSigCgt:\tfffffffe7fc1feff\n"
	f.Add("python")
	f.Add("a\nPPid:\t1\nSigIgn:\t4000")
	f.Fuzz(func(t *testing.T, name string) {
		want := process{pid: 9, parent: 7, blocks: true, catches: true}
		if got, err := parseStatus(9, "Name:\t"+name+rest); got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		_, _ = parseStatus(9, name)
	})
}
