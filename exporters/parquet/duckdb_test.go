package parquet

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/testkit/tracetest"
	"github.com/kernspan/kernspan/pipeline"
)

// duckDB exports the inputs, and returns a function that queries them as trace.parquet.
func duckDB(t *testing.T, inputs ...string) func(sql string) []map[string]any {
	t.Helper()
	if _, err := exec.LookPath("duckdb"); err != nil {
		tracetest.Missing(t, "duckdb", err)
	}
	files, err := intercept.Open(t.Context(), inputs...)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	err = os.WriteFile(filepath.Join(dir, "trace.parquet"),
		export(t, pipeline.Config{Sources: []pipeline.Source{files}}), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	return func(sql string) (rows []map[string]any) {
		cmd := exec.CommandContext(t.Context(), "duckdb", "-init", os.DevNull, "-json", "-c", sql)
		cmd.Dir, cmd.Stderr = dir, t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("duckdb %q: %v", sql, err)
		}
		if err := json.Unmarshal(out, &rows); err != nil {
			t.Fatalf("duckdb printed %q: %v", out, err)
		}
		return rows
	}
}

func manual(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(tracetest.Root(), "docs", "parquet.md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestTheManualNamesEveryColumn(t *testing.T) {
	page := manual(t)
	for _, field := range schema.Fields() {
		if !strings.Contains(page, "`"+field.Name()+"`") {
			t.Errorf("it lacks %s", field.Name())
		}
	}
}

func TestTheManualsQueries(t *testing.T) {
	var inputs []string
	var ranks []map[string]int64
	for _, r := range tracetest.References(t) {
		if strings.Contains(r.Input, "param-dlrm-8rank/") {
			inputs, ranks = append(inputs, r.Paths(t)...), append(ranks, r.Want)
		}
	}
	query := duckDB(t, inputs...)
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(manual(t), -1)
	if len(queries) != 2 {
		t.Fatalf("the manual has %d queries", len(queries))
	}

	rows := query(queries[0][1])
	if len(rows) != 8 {
		t.Fatalf("by rank: %v", rows)
	}
	var total float64
	for rank, want := range ranks {
		r := rows[rank]
		if r["rank"] != float64(rank) || r["kernels"] != float64(want["kernels"]) ||
			r["kernel_ns"] != float64(want["kernel_ns"]) {
			t.Errorf("got %v, want rank %d with %v", r, rank, want)
		}
		total += float64(want["kernel_ns"])
	}
	for _, r := range query(queries[1][1]) {
		total -= r["kernel_ns"].(float64)
	}
	if total != 0 {
		t.Errorf("by operator, %v ns are missing", total)
	}
}

func TestDuckDBReadsMapsAndParents(t *testing.T) {
	query := duckDB(t, filepath.Join(tracetest.Root(), "examples", "gpt2-train.json.gz"))
	got := query(`select count(*) as kernels, count(k.args['grid']) as grids,
		count(k.counters['none']) as counters, bool_or(k.inferred)::int as inferred
		from 'trace.parquet' k join 'trace.parquet' c on c.process = k.process and c.id = k.parent_id
		where k.kind = 'kernel' and c.name = k.launch_name and k.start_ns - c.start_ns = k.launch_delay_ns
		and k.gpu_model like '%H100%'`)[0]
	if got["kernels"] != 2244.0 || got["grids"] != 2244.0 || got["counters"] != 0.0 || got["inferred"] != 1.0 {
		t.Errorf("got %v", got)
	}
}
