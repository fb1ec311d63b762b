package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/human"
	"github.com/kernspan/kernspan/internal/stats"
	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

// jobFlags are the flags of every command that reads traces.
func jobFlags() []cli.Flag {
	return append(filterFlags(),
		&cli.GenericFlag{Name: "memory", Value: new(size(256 << 20)), Usage: "keep to about `SIZE` of memory, sorting larger traces through a temporary file"},
	)
}

// A job is one pass of the command line's inputs through the pipeline.
type job struct {
	inputs  *intercept.Files
	filter  pipeline.Filter
	memory  int64
	started time.Time
	stats   stats.Stats
}

func newJob(c *cli.Context) (*job, error) {
	if !c.Args().Present() {
		return nil, usagef("%s needs an input: a trace, a folder or -", c.Command.Name)
	}
	j := &job{memory: int64(*c.Generic("memory").(*size)), started: time.Now()}
	var err error
	if j.filter, err = filterOf(c); err != nil {
		return nil, err
	}
	j.inputs, err = intercept.Open(c.Context, c.Args().Slice()...)
	return j, err
}

// run passes the inputs to the exporters, and warns of the problems met.
func (j *job) run(ctx context.Context, exporters ...pipeline.Exporter) error {
	// Events get five eighths of the memory. The rest is for buffers, and for
	// garbage until the collector's limit.
	const minHeap = 128 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(j.memory/16*13, minHeap))
		debug.SetGCPercent(-1) // nearly all is live, so collecting below the limit is wasted
	}
	bar := startProgress(j.inputs)
	trace, err := pipeline.Run(ctx, pipeline.Config{
		Sources:   []pipeline.Source{j.inputs},
		Exporters: append(exporters, &j.stats),
		Filter:    j.filter,
		Memory:    max(j.memory*5/8, 1),
		Progress:  bar.written,
	})
	if bar.stop(); err != nil {
		return err
	}
	if len(trace.Processes) == 0 {
		return j.nothingRead(trace.Problems.List())
	}
	for _, p := range trace.Problems.List() {
		say("warning: %s", describe(p))
	}
	if j.filter != (pipeline.Filter{}) && j.stats.Linkable()+j.stats.Graphs == 0 {
		say("warning: the filters leave no GPU work; the trace lasts %s, and kernspan stats lists its kernels", human.Nanos(int64(trace.End-trace.Start)))
	}
	return nil
}

func describe(p event.ProblemCount) string {
	line := fmt.Sprintf("%s (%s): %s", p.Name, human.Number(p.Count), p.Help)
	if p.First != "" {
		line += "; see " + human.Cut(p.First, 240)
	}
	return line
}

func (j *job) nothingRead(problems []event.ProblemCount) error {
	names := human.Cut(strings.Join(j.inputs.Names(), ", "), 400)
	if len(problems) > 0 {
		return fmt.Errorf("%s: no record could be read, so check the formats in kernspan --help: %s", names, describe(problems[0]))
	}
	return fmt.Errorf("%s: the trace holds no events; check that the program did its work while the profiler was on", names)
}

// conclude says what was read and linked, and then what was done with it.
func (j *job) conclude(outcomes ...string) {
	s := &j.stats
	parts := []string{"read " + s.Counts()}
	if j.filter != (pipeline.Filter{}) {
		parts[0] = "kept " + s.Counts()
	}
	if s.Linkable() > 0 {
		parts = append(parts, fmt.Sprintf("linked %s of %s", human.Number(s.Linked), human.Number(s.Linkable())))
	}
	say("%s in %s", strings.Join(append(parts, outcomes...), "; "), human.Nanos(int64(time.Since(j.started))))
}
