package watch

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kernspan/kernspan/internal/app/job"
	"github.com/kernspan/kernspan/internal/testkit/synthetic"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestScanGroupsFiles(t *testing.T) {
	want := []string{
		"host/12_agent_info.csv host/12_hip_api_trace.csv host/12_kernel_trace.csv host/12_results.db",
		"host/13_results.pftrace",
		"plugins/profile/2026_01_01/a.trace.json.gz plugins/profile/2026_01_01/a.xplane.pb",
		"report.nsys-rep report.sqlite report.sqlite-wal",
		"stats_ui_output_agent_1_dispatch_2.csv ui_output_agent_1_dispatch_2/code.json",
		"worker.1.pt.trace.json worker.1.pt.trace.json.gz",
		"worker.2.pt.trace.json",
	}
	const ignored = "plugins/profile/2026_01_01/perfetto_trace.json.gz report.sqlite-shm worker.3.json.tmp " +
		".hidden/a.json .a.json.Xy12 worker.2.pt.trace.pftrace"
	dir := t.TempDir()
	for name := range strings.FieldsSeq(strings.Join(want, " ") + " " + ignored) {
		write(t, filepath.Join(dir, name), "x")
	}
	sets, err := scan(Options{Folder: dir, Out: dir})
	var got []string
	for _, s := range sets {
		paths := strings.ReplaceAll(strings.Join(s.paths(), " "), dir+string(filepath.Separator), "")
		got = append(got, filepath.ToSlash(paths))
	}
	slices.Sort(got)
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("found %q, %v; want %q", got, err, want)
	}
}

// outcomeOf ships the one set in a folder to nowhere.
func outcomeOf(t *testing.T, dir string, asItIs bool) result {
	t.Helper()
	t.Setenv("GOMEMLIMIT", "1GiB") // keeps the job from tuning this process
	options := Options{Folder: dir, Job: job.Options{Memory: job.DefaultMemory}}
	sets, err := scan(options)
	if err != nil || len(sets) != 1 {
		t.Fatalf("found %d sets: %v", len(sets), err)
	}
	s := slices.Collect(maps.Values(sets))[0]
	return ship(t.Context(), options, task{Name: s.name, Paths: s.paths(), Stamp: s.stamp(), AsItIs: asItIs})
}

const smallTrace = `{"schemaVersion": 1, "traceEvents": [
{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":1,"tid":1,"ts":10,"dur":5,"args":{"correlation":1}},
{"ph":"X","cat":"kernel","name":"gemm","pid":0,"tid":7,"ts":20,"dur":5,"args":{"correlation":1,"stream":7}}
], "traceName": "a", "baseTimeNanoseconds": 1700000000000000000}`

func TestNoPartOfAFileIsTakenForTheWhole(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write([]byte(smallTrace))
	_ = packer.Close()
	for name, content := range map[string]string{"a.json": smallTrace, "a.json.gz": packed.String()} {
		dir := t.TempDir()
		for size := range len(content) + 1 {
			write(t, filepath.Join(dir, name), content[:size])
			if r := outcomeOf(t, dir, false); (r.Outcome == done) != (size == len(content)) || r.Outcome == failed {
				t.Errorf("%d of %d bytes of %s: %+v", size, len(content), name, r)
			}
		}
	}
}

func TestAnEmptyTraceIsNotCalledDamaged(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a.json"), `{"traceEvents": []}`)
	if r := outcomeOf(t, dir, false); r.Outcome != unfinished || !strings.HasSuffix(r.Text, "it has no events yet") {
		t.Errorf("got %+v", r)
	}
}

func TestUnfinishedSetsAreTakenInTheEnd(t *testing.T) {
	for name, prepare := range map[string]func(dir string) error{
		"a cut row": func(dir string) error {
			_, err := synthetic.RocprofCSV(dir, 100)
			paths, _ := filepath.Glob(filepath.Join(dir, "*kernel_trace.csv"))
			content, _ := os.ReadFile(paths[0])
			write(t, paths[0], string(content[:len(content)-1]))
			return err
		},
		"a journal": func(dir string) error {
			_, err := synthetic.Nsys(filepath.Join(dir, "a.sqlite"), 100)
			write(t, filepath.Join(dir, "a.sqlite-journal"), "\x00\x00\x00\x00")
			return err
		},
		"a cut JSON file": func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "a.json"), []byte(smallTrace[:len(smallTrace)-80]), 0o600)
		},
	} {
		dir := t.TempDir()
		if err := prepare(dir); err != nil {
			t.Fatal(err)
		}
		first := outcomeOf(t, dir, false)
		last := outcomeOf(t, dir, true)
		if first.Outcome != unfinished || last.Outcome != done {
			t.Errorf("%s: %+v, and then %+v", name, first, last)
		}
	}
}

// A rig runs a watcher on the clock of synctest, with workers that answer as the test says.
type rig struct {
	dir    string
	ledger *ledger
	mu     sync.Mutex
	tasks  []string
}

func startRig(t *testing.T, answer func(context.Context, task) result) *rig {
	t.Helper()
	r := &rig{dir: t.TempDir()}
	var err error
	r.ledger, err = openLedger(filepath.Join(t.TempDir(), "ledger"))
	if err != nil {
		t.Fatal(err)
	}
	options := Options{Folder: r.dir, Settle: 10 * time.Second, Patience: 2 * time.Minute}
	w := newWatcher(options, r.ledger, func(ctx context.Context, t task) result {
		r.mu.Lock()
		r.tasks = append(r.tasks, t.Name)
		r.mu.Unlock()
		return answer(ctx, t)
	})
	var running sync.WaitGroup
	running.Go(func() { _ = w.run(t.Context()) })
	t.Cleanup(r.ledger.close)
	t.Cleanup(running.Wait)
	return r
}

// expect lets time pass, and checks the tasks that began meanwhile.
func (r *rig) expect(t *testing.T, within time.Duration, want string) {
	t.Helper()
	time.Sleep(within)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.tasks, " "); got != want {
		t.Errorf("handled %q, want %q", got, want)
	}
	r.tasks = nil
}

func TestEachContentIsHandledOnceItRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, func(context.Context, task) result { return result{Outcome: done} })
		for size := range 5 {
			write(t, filepath.Join(r.dir, "a.json"), strings.Repeat("x", size))
			r.expect(t, 8*time.Second, "")
		}
		r.expect(t, time.Minute, "a.json")
		write(t, filepath.Join(r.dir, "a.json"), "another")
		r.expect(t, time.Minute, "a.json")
		r.expect(t, time.Minute, "")
	})
}

func TestNoSetHoldsUpAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, func(ctx context.Context, t task) result {
			switch {
			case t.Name == "blocks":
				<-ctx.Done()
			case t.Name == "crashes":
				return result{Outcome: postponed, Crashed: true}
			case t.Name == "cut" && !t.AsItIs:
				return result{Outcome: unfinished}
			}
			return result{Outcome: done}
		})
		synctest.Wait()
		for _, name := range []string{"blocks", "crashes", "cut", "good"} {
			write(t, filepath.Join(r.dir, name), "x")
		}
		r.expect(t, 20*time.Second, "blocks crashes cut good")
		r.expect(t, time.Minute, "crashes crashes")
		r.expect(t, 2*time.Minute, "cut")
	})
}

func TestLedgerStaysBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger")
	l, err := openLedger(path)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 1000 {
		if err := l.put(entry{ID: fmt.Sprint(i % 10), Attempts: i}); err != nil {
			t.Fatal(err)
		}
	}
	content, _ := os.ReadFile(path)
	if lines := bytes.Count(content, []byte("\n")); lines > 150 {
		t.Errorf("10 sets take %d lines", lines)
	}
	if err := l.keepOnly(map[string]*set{"9": {}}); err != nil {
		t.Fatal(err)
	}
	_, _ = l.file.WriteString(`{"id":"9","attem`)
	l.close()
	l, err = openLedger(path)
	if err != nil || len(l.entries) != 1 || l.entries["9"].Attempts != 999 {
		t.Fatalf("read back %+v, %v", l, err)
	}
	l.close()

	write(t, path, `{"kernspan_watch":2}`)
	if _, err := openLedger(path); err == nil {
		t.Error("a newer ledger was opened")
	}
}

func FuzzLedger(f *testing.F) {
	f.Add([]byte(`{"kernspan_watch":1}` + "\n" + `{"id":"a","outcome":"done"}` + "\n{"))
	f.Fuzz(func(t *testing.T, content []byte) {
		entries, _ := parseLedger(content)
		for id, e := range entries {
			if id == "" || id != e.ID {
				t.Errorf("%+v is under the id %q", e, id)
			}
		}
	})
}
