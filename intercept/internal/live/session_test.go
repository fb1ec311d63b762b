//go:build linux

package live

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kernspan/kernspan/pipeline/event"
)

func listen(t *testing.T, cfg Config) *Session {
	t.Helper()
	cfg.Notes = new(Notes)
	s, err := Listen(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestChannel(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("x", 120))
	if err := os.Mkdir(long, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", long)
	s := listen(t, Config{})
	folder := s.channel.folder
	if info, err := os.Stat(folder); err != nil || info.Mode() != os.ModeDir|0o700 {
		t.Errorf("%s is not private: %v", folder, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Read(ctx, nil, new(event.Problems)); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled Read returned %v", err)
	}
	s.Close()
	if _, err := os.Stat(folder); err == nil {
		t.Errorf("%s is left behind", folder)
	}
}

func TestPauseFile(t *testing.T) {
	s := listen(t, Config{Paused: true})
	path := filepath.Join(s.channel.folder, pauseName)
	if _, err := os.Stat(path); err != nil {
		t.Errorf("a paused session has no pause file: %v", err)
	}
	s.Capture(true)
	if _, err := os.Stat(path); err == nil {
		t.Error("the pause file exists while capture is on")
	}
}

func TestReadNotesRefusedProcesses(t *testing.T) {
	s := listen(t, Config{})
	if err := os.WriteFile(filepath.Join(s.channel.folder, refusedName), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.Finish(0)
	err := s.Read(t.Context(), nil, new(event.Problems))
	if said := s.notes.List(); err != nil || len(said) != 1 || !strings.Contains(said[0], "not recorded") {
		t.Errorf("the notes are %q, with %v", said, err)
	}
}

// The process connects before Finish, is accepted after it, and never hangs up.
func TestFinishKeepsWhatWasSent(t *testing.T) {
	var got []byte
	s := listen(t, Config{
		Decode: func(_ context.Context, stream io.Reader, _ chan<- *event.Batch, _ *event.Problems) (err error) {
			got, err = io.ReadAll(stream)
			return err
		},
	})
	conn, err := net.Dial("unix", filepath.Join(s.channel.folder, socketName))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if _, err := io.WriteString(conn, "records"); err != nil {
		t.Fatal(err)
	}
	s.Finish(0)
	out := make(chan *event.Batch, 1)
	if err := s.Read(t.Context(), out, new(event.Problems)); err != nil || string(got) != "records" {
		t.Errorf("read %q, %v", got, err)
	}
}

func connectAndHangUp(t *testing.T, s *Session, processes int) {
	t.Helper()
	for range processes {
		conn, err := net.Dial("unix", filepath.Join(s.channel.folder, socketName))
		if err != nil {
			t.Fatal(err)
		}
		_ = conn.Close()
	}
}

func TestEndedProcessesAreReadOneAtATime(t *testing.T) {
	const processes = 50
	var reading, read atomic.Int64
	s := listen(t, Config{
		Decode: func(_ context.Context, _ io.Reader, out chan<- *event.Batch, _ *event.Problems) error {
			if n := reading.Add(1); n > 1 {
				t.Errorf("%d are read at once", n)
			}
			for range 10 {
				out <- new(event.Batch)
			}
			reading.Add(-1)
			read.Add(1)
			return nil
		},
	})
	connectAndHangUp(t, s, processes)
	s.Finish(0)
	out := make(chan *event.Batch)
	var err error
	go func() {
		defer close(out)
		err = s.Read(t.Context(), out, new(event.Problems))
	}()
	for range out {
		runtime.Gosched() // a slow pipeline
	}
	if err != nil || read.Load() != processes {
		t.Errorf("read %d of %d, %v", read.Load(), processes, err)
	}
}

func TestProcessesAreAcceptedWhileThePipelineStalls(t *testing.T) {
	const processes = 10
	var read atomic.Int64
	s := listen(t, Config{
		Decode: func(context.Context, io.Reader, chan<- *event.Batch, *event.Problems) error {
			read.Add(1)
			return nil
		},
	})
	s.maxWaiting = 3
	connectAndHangUp(t, s, processes)
	s.Finish(0)
	out := make(chan *event.Batch)
	var err error
	go func() {
		defer close(out)
		err = s.Read(t.Context(), out, new(event.Problems))
	}()
	for deadline := time.Now().Add(time.Minute); len(s.NotesSoFar()) == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	for range out {
		runtime.Gosched()
	}
	if said := s.NotesSoFar(); len(said) != 1 || !strings.Contains(said[0], "faster than they could be read") {
		t.Errorf("the notes are %q, want one of the full queue", said)
	}
	if err != nil || read.Load() != processes {
		t.Errorf("read %d of %d, %v", read.Load(), processes, err)
	}
}
