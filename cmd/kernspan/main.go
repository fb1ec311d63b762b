// Kernspan records and converts GPU traces from AMD and NVIDIA for Perfetto and
// OTLP, with each kernel linked to the host call behind it.
package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/internal/app/child"
	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/internal/app/output"
	"github.com/kernspan/kernspan/internal/system/atexit"
	"github.com/kernspan/kernspan/internal/system/atomicfile"
	"github.com/kernspan/kernspan/internal/system/interrupt"
)

func main() {
	go func() {
		code := run()
		console.Flush()
		os.Exit(code)
	}()
	child.ReapOrphans()
}

// run runs the command line, and returns the exit code.
func run() int {
	ctx := interrupt.Watch(abort)
	app := newApp()
	args := flagsFirst(app, os.Args)
	if wantsJSONLog(args) {
		console.UseJSON()
	}
	output.RouteLibraryLogs()
	if err := app.RunContext(ctx, args); err != nil {
		return explain(ctx, err)
	}
	return 0
}

// explain tells the user why a command failed, and returns the exit code for that.
func explain(ctx context.Context, err error) int {
	if code, ok := errors.AsType[console.Exit](err); ok {
		return int(code)
	}
	if _, ok := errors.AsType[console.UsageError](err); ok {
		console.Error("usage", err.Error()+"; see kernspan --help")
		return console.ExitUsage
	}
	if ctx.Err() != nil {
		console.Say("interrupted")
		return console.ExitInterrupted
	}
	if stdoutClosed(err) {
		return console.ExitPipeClosed
	}
	console.Error("failed", err.Error())
	return console.ExitFailed
}

// stdoutClosed reports whether err means that the reader of standard output has gone, as
// head does once it has enough.
func stdoutClosed(err error) bool {
	write, ok := errors.AsType[*fs.PathError](err)
	return ok && write.Path == os.Stdout.Name() && errors.Is(err, syscall.EPIPE)
}

// abort ends a command that did not stop by itself after a signal.
func abort() {
	atomicfile.Abandon()
	atexit.Run()
	// The message may block too, if standard error is a pipe that nobody reads.
	time.AfterFunc(interrupt.Grace, func() { os.Exit(console.ExitInterrupted) })
	console.Say("interrupted")
	console.Flush()
	os.Exit(console.ExitInterrupted)
}

func newApp() *cli.App {
	app := &cli.App{
		Name:      "kernspan",
		Usage:     "link GPU kernels to the calls that launched them, for Perfetto and OpenTelemetry",
		UsageText: "kernspan COMMAND INPUT... [options]\nkernspan record [options] -- PROGRAM...",
		Description: "An INPUT is a file, a folder or - for standard input, plain, gzip or zstd:\n" +
			"  PyTorch profiler JSON (CUDA and ROCm), JAX's and TensorFlow's xplane.pb, JAX's trace.json.gz\n" +
			"  rocprofv3 CSV, JSON, .db or .pftrace; rocprofiler-sdk JSON; .rpd; rocprof v1 .db\n" +
			"  rocprofv3 --att: ui_output_* folders, or their stats CSV\n" +
			"  Nsight Systems .sqlite, and .nsys-rep where nsys is installed\n" +
			"  hardware counters: rocprofv3's, pmc_perf.csv, `ncu --csv`, and .ncu-rep where ncu is installed\n" +
			"  kernspan's own .pftrace\n" +
			"Several inputs make one trace.",
		Version: version(),
		Commands: []*cli.Command{
			convertCommand(),
			recordCommand(),
			watchCommand(),
			viewCommand(),
			statsCommand(),
			luckyCommand(),
			diffCommand(),
			causalCommand(),
			completionCommand(),
		},
		Action:                    refuseWithoutCommand,
		OnUsageError:              markUsageError,
		ExitErrHandler:            func(*cli.Context, error) {}, // main chooses the exit code
		DisableSliceFlagSeparator: true,                         // a kernel's name may hold commas
	}
	for _, command := range app.Commands {
		command.OnUsageError = markUsageError
		command.HideHelpCommand = true
	}
	return app
}

func markUsageError(_ *cli.Context, err error, _ bool) error {
	return console.UsageError{Err: err}
}

func refuseWithoutCommand(c *cli.Context) error {
	if c.Args().Present() {
		return console.Usagef("there is no command %q", c.Args().First())
	}
	c.App.Writer = os.Stderr
	_ = cli.ShowAppHelp(c)
	return console.Usagef("name a command")
}
