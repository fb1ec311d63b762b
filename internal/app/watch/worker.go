package watch

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/kernspan/kernspan/internal/system/atexit"
	"github.com/kernspan/kernspan/internal/system/atomicfile"
)

// workerVariable makes [Run] handle one task, which it reads from standard input.
const workerVariable = "KERNSPAN_WATCH_WORKER"

// A task asks a worker to handle one set. It travels as a gob, since paths need not be UTF-8.
type task struct {
	Name    string
	Paths   []string
	Stamp   string
	Began   time.Time
	AsItIs  bool   // the wait is over, so a trace that is cut short gives what it has
	Staging string // the folder in which an output waits for its name
}

// A result is a worker's answer.
type result struct {
	Outcome outcome
	Text    string // what was done, or why not
	Output  string
	Spans   int64
	Crashed bool
}

// runWorker has another process handle a task.
func runWorker(ctx context.Context, command []string, t task) result {
	var answer bytes.Buffer
	worker := exec.CommandContext(ctx, command[0], command[1:]...)
	worker.Args[0] = os.Args[0]
	worker.Env = append(os.Environ(), workerVariable+"=1")
	worker.Stdout = &answer
	worker.Stderr = os.Stderr
	worker.WaitDelay = time.Second
	requests, err := worker.StdinPipe()
	if err == nil {
		worker.Cancel = requests.Close
		err = worker.Start()
	}
	if err != nil {
		return result{Outcome: postponed, Text: "cannot start a worker: " + err.Error()}
	}
	_ = gob.NewEncoder(requests).Encode(t) // a worker without its task gives no answer
	_ = worker.Wait()

	var r result
	if gob.NewDecoder(&answer).Decode(&r) != nil {
		return result{Outcome: postponed, Crashed: true, Text: fmt.Sprintf("its worker died (%v)", worker.ProcessState)}
	}
	return r
}

// serve is the life of a worker.
func serve(ctx context.Context, options Options) error {
	var t task
	if err := gob.NewDecoder(os.Stdin).Decode(&t); err != nil {
		return fmt.Errorf("read the watcher's task: %w", err)
	}
	// Standard input ends when the watcher does, however that comes about.
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		atomicfile.Abandon()
		atexit.Run()
		os.Exit(1)
	}()
	r := ship(ctx, options, t)
	if ctx.Err() != nil {
		r = result{Outcome: postponed, Text: "its worker was interrupted"}
	}
	return gob.NewEncoder(os.Stdout).Encode(r)
}
