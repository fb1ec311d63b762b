// Package job puts a command's inputs through the pipeline, within a budget of memory and
// with a progress bar, and tells the user what was read and what was wrong with it.
package job

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/analysis/stats"
	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/internal/app/output"
	"github.com/kernspan/kernspan/internal/system/heap"
	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

// Options say how to read traces.
type Options struct {
	Filter    pipeline.Filter
	Memory    int64 // in bytes
	Strict    bool  // a fault in the input fails [Job.CheckStrict]
	Align     bool  // line up the hosts' clocks, in a pass of its own
	Waves     intercept.WaveDetail
	ShaderMHz float64 // 0 leaves it to the reader
}

// A Job reads one set of inputs, or one recording.
type Job struct {
	Inputs *intercept.Files

	// DrawsWaves makes Run and later passes read the events of thread traces, and not only
	// their totals. It changes the events' ids, so passes that must agree on them need it alike.
	DrawsWaves bool

	// Trace is empty until the inputs have been read.
	Trace *event.Trace

	options   Options
	recording bool // it cannot be made again, so no limit may refuse it
	started   time.Time
	counts    stats.Counts
	events    int64 // in the inputs, once they have been read
}

// Open opens the inputs: files, folders, or "-" for standard input.
func Open(ctx context.Context, options Options, inputs ...string) (*Job, error) {
	j := &Job{Trace: new(event.Trace), options: options, started: time.Now()}
	if options.Align {
		if err := CheckRereadable("--align", inputs); err != nil {
			return nil, err
		}
	}
	if err := j.OpenInputs(ctx, inputs...); err != nil {
		return nil, err
	}
	return j, nil
}

// ForRecording starts the job of a recording. Its events come from [Job.RunLive], or from
// the files that [Job.OpenInputs] opens once the program has ended.
func ForRecording() *Job {
	return &Job{Trace: new(event.Trace), options: Options{Memory: DefaultMemory}, recording: true, started: time.Now()}
}

// OpenInputs sets the job's inputs.
func (j *Job) OpenInputs(ctx context.Context, inputs ...string) error {
	files, err := intercept.Open(ctx, inputs...)
	if err != nil {
		return err
	}
	files.ShaderMHz = j.options.ShaderMHz
	j.Inputs = files
	return nil
}

// CheckRereadable refuses the inputs that flag could not read twice. It opens none of them.
func CheckRereadable(flag string, inputs []string) error {
	for _, name := range inputs {
		if !isStream(name) {
			continue
		}
		if name == "-" {
			name = "standard input"
		}
		return console.Usagef("%s reads its inputs twice, which %s cannot be: save it to a file", flag, name)
	}
	return nil
}

func isStream(input string) bool {
	if input == "-" {
		return true
	}
	info, err := os.Stat(input)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

// Run passes the inputs to the exporters, and warns of the problems that it met.
func (j *Job) Run(ctx context.Context, exporters ...pipeline.Exporter) error {
	j.Inputs.Waves = intercept.NoWaves
	config := pipeline.Config{Exporters: j.withCounts(exporters), Filter: j.options.Filter}
	var err error
	if j.options.Align {
		config.Shift, err = j.alignClocks(ctx)
		if err != nil {
			return err
		}
	}
	if j.DrawsWaves {
		j.Inputs.Waves = j.options.Waves
	}
	j.Trace, err = j.pass(ctx, config)
	if err != nil {
		return err
	}
	if len(j.Trace.Processes) == 0 {
		return j.explainNoEvents()
	}
	j.Warn()
	j.adviseOnMemory()
	return nil
}

// RunInto is Run for a set of outputs, and for any analyses beside them.
func (j *Job) RunInto(ctx context.Context, outputs *output.Set, analyses ...pipeline.Exporter) error {
	j.DrawsWaves = outputs.DrawsWaves()
	return j.Run(ctx, slices.Concat(outputs.Exporters(), analyses)...)
}

// RunLive passes a running program's events to the outputs and any analyses, until the source ends.
func (j *Job) RunLive(
	ctx context.Context, source pipeline.Source, outputs *output.Set, analyses ...pipeline.Exporter,
) (err error) {
	heap.Limit(j.options.Memory)
	exporters := j.withCounts(slices.Concat(outputs.Exporters(), analyses))
	// A recording may see any number of processes, and its summary needs to know only whether it had one.
	j.Trace, err = pipeline.Run(ctx, pipeline.Config{Live: source, ListedProcesses: 1, Exporters: exporters})
	return err
}

// RunQuietly makes an extra pass over the inputs. It applies the filter, aligns no clocks,
// and says nothing of problems.
func (j *Job) RunQuietly(ctx context.Context, exporters ...pipeline.Exporter) error {
	_, err := j.pass(ctx, pipeline.Config{Exporters: exporters, Filter: j.options.Filter})
	return err
}

// ReadOthers gives read each input that is not a trace. It then warns of the problems in
// j.Trace, where read should count its own.
func (j *Job) ReadOthers(ctx context.Context, read func(name string, content io.Reader) error) error {
	ctx, stop := j.keepToMemory(ctx)
	defer stop()
	if err := j.Inputs.EachOther(ctx, &j.Trace.Problems, read); err != nil {
		return j.explainLimit(err)
	}
	j.Warn()
	return nil
}

func (j *Job) withCounts(exporters []pipeline.Exporter) []pipeline.Exporter {
	return append(slices.Clone(exporters), &j.counts)
}

// pass reads the inputs once, within the job's memory and with a progress bar.
func (j *Job) pass(ctx context.Context, config pipeline.Config) (*event.Trace, error) {
	ctx, stopWatching := j.keepToMemory(ctx)
	defer stopWatching()
	progress := &passProgress{inputs: j.Inputs}
	eraseBar := console.ShowProgress(progress.current)
	defer eraseBar()

	config.Sources = []pipeline.Source{j.Inputs}
	config.Progress = progress.setWritten
	config.Memory = leftForEvents(j.options.Memory, heap.Live())
	config.Parallel = parallel(j.options.Memory)
	j.Inputs.Parallel = config.Parallel
	config.Unlimited = j.recording
	trace, err := pipeline.Run(ctx, config)
	j.events = progress.eventsTotal.Load()
	return trace, j.explainLimit(err)
}
