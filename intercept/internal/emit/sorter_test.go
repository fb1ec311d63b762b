package emit_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept/internal/emit"
)

type record struct {
	major, minor, number int64
	name, text           string
	values               []float64
}

func (r *record) fields(f *emit.Fields) {
	f.Key(&r.major, &r.minor)
	f.Name(&r.name)
	f.Ints(&r.number)
	emit.Text(f, &r.text)
	emit.List(f, &r.values, func(v *float64, f *emit.Fields) { f.Float(v) })
}

func sortWithin(t *testing.T, budget int, records []record) (sorted []record, err error) {
	t.Helper()
	w := emit.NewWriter(t.Context(), nil, nil)
	w.HeldBytes = budget
	s := emit.NewSorter(w, (*record).fields)
	defer s.Close()
	for i := range records {
		s.Add(&records[i])
	}
	err = s.Drain(func(r *record) error {
		sorted = append(sorted, *r)
		return nil
	})
	return sorted, err
}

func TestRecordsAreSortedByTheirFields(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var records []record
	for i := range 2000 {
		records = append(records, record{
			major:  random.Int64N(2),
			minor:  -random.Int64N(2),
			name:   strings.Repeat("k", random.IntN(2)),
			number: int64(random.Uint64()) >> random.IntN(64),
			text:   strconv.Itoa(10_000 + i),
			values: []float64{random.NormFloat64(), math.Inf(-1)}[:random.IntN(3)],
		})
	}
	records[0].number, records[1].number = math.MinInt64, math.MaxInt64
	want := slices.SortedStableFunc(slices.Values(records), func(a, b record) int {
		return cmp.Or(
			cmp.Compare(a.major, b.major), cmp.Compare(a.minor, b.minor),
			cmp.Compare(a.name, b.name), cmp.Compare(a.number, b.number),
		)
	})
	for _, budget := range []int{0, 1000} {
		got, err := sortWithin(t, budget, records)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with %d bytes the records differ, and the error is %v", budget, err)
		}
	}
}

func TestOnlyRecordsPastTheBudgetNeedAFile(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing) // for Windows
	records := make([]record, 100)
	if _, err := sortWithin(t, 0, records); err != nil {
		t.Error(err)
	}
	if _, err := sortWithin(t, 1000, records); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v, want an error about TMPDIR", err)
	}
}
