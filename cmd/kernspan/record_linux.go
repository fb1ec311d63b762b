package main

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/internal/app/capture"
	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/internal/app/output"
	"github.com/kernspan/kernspan/internal/app/record"
)

var backends = enum[record.Backend]{
	{word: "cuda", value: record.CUDA},
	{word: "rocm", value: record.ROCm},
	{word: "rocprofiler", value: record.Rocprofiler},
	{word: "auto", value: record.Auto},
}

var flushes = enum[intercept.Flush]{
	{word: "documented", value: intercept.FlushDocumented},
	{word: "read-ahead", value: intercept.FlushReadAhead},
	{word: "auto", value: intercept.FlushAuto},
}

var pythonModes = enum[record.Python]{
	{word: "auto", value: record.PythonAuto},
	{word: "off", value: record.PythonOff},
}

func recordCommand() *cli.Command {
	flags := []cli.Flag{
		withDescribedChoices(&cli.StringFlag{
			Name:  "python",
			Usage: "follow Python programs in this `MODE`",
			Value: "auto",
		}, pythonModes.words(), "auto for stacks, stalls and requests, or off"),
		&cli.BoolFlag{
			Name:               "operators",
			Usage:              "also record PyTorch's operators and their shapes",
			DisableDefaultText: true,
		},
		&cli.BoolFlag{
			Name:               "gpu-metrics",
			Usage:              "also sample the GPUs' clocks, power and activity",
			DisableDefaultText: true,
		},
		&cli.StringFlag{
			Name:  "counters",
			Usage: "run the command again, for a `LIST` of hardware counters of each launch",
		},
		withDescribedChoices(&cli.StringFlag{
			Name:  "backend",
			Usage: "trace through `API`",
			Value: "auto",
		}, backends.words(), "cuda, rocprofiler for AMD, or rocm to run rocprofv3"),
		withDescribedChoices(&cli.StringFlag{
			Name:  "cupti-flush",
			Usage: "take records from CUPTI in this `WAY`",
			Value: "auto",
		}, flushes.words(), "documented, or read-ahead to get them sooner"),
		&cli.DurationFlag{
			Name:  "hang-after",
			Usage: "report a kernel that has not finished after `DURATION`; 0 for never",
			Value: record.DefaultHangAfter,
		},
		&cli.BoolFlag{
			Name:               "getters",
			Usage:              "also record calls such as cudaGetDevice",
			DisableDefaultText: true,
		},
		withChoices(&cli.StringFlag{
			Name:  "calls",
			Usage: "on AMD, also record the calls of these `LIBRARIES`",
		}, []string{"hsa", "rccl"}),
	}
	return &cli.Command{
		Name:      "record",
		Usage:     "run a program and trace its GPU work",
		UsageText: "kernspan record [-o FILE]... [--otlp] -- COMMAND...",
		Description: "Runs the command as `time` would, and exits as it does. With no output named, writes\n" +
			"<command>.pftrace. In FILE, %p is kernspan's pid, %h the host and %r the rank.\n" +
			"SIGUSR1 to kernspan switches capture off and on.\n\n" +
			"  kernspan record -o train.pftrace -- python train.py",
		Flags: slices.Concat(
			outputFlags(output.DescribeRecordingFormats()),
			flags,
			longJobFlags(),
			entryPointFlags(),
			listenFlags(),
		),
		Action: runRecord,
	}
}

func longJobFlags() []cli.Flag {
	const category = "Long jobs:"
	return []cli.Flag{
		&cli.DurationFlag{
			Name:        "delay",
			Category:    category,
			Usage:       "start capture after `DURATION`",
			DefaultText: "at once",
		},
		&cli.DurationFlag{
			Name:        "duration",
			Category:    category,
			Usage:       "stop capture after `DURATION`; the program runs on",
			DefaultText: "to the end",
		},
		&cli.DurationFlag{
			Name:        "every",
			Category:    category,
			Usage:       "capture for --duration once in each `PERIOD`",
			DefaultText: "once",
		},
		&cli.BoolFlag{
			Name:               "paused",
			Category:           category,
			Usage:              "start with capture off, until the toggle signal",
			DisableDefaultText: true,
		},
		&cli.DurationFlag{
			Name:        "keep-last",
			Category:    category,
			Usage:       "hold only the last `DURATION`, and write it on SIGUSR2 and at exit",
			DefaultText: "all",
		},
		&cli.GenericFlag{
			Name:        "rotate",
			Category:    category,
			Usage:       "start a new, numbered file after `SIZE`",
			Value:       new(size),
			DefaultText: "never",
		},
		&cli.UintFlag{
			Name:        "keep",
			Category:    category,
			Usage:       "keep only the newest `N` numbered files",
			DefaultText: "all",
		},
	}
}

func runRecord(c *cli.Context) error {
	if !c.Args().Present() {
		return console.Usagef("record needs a command: kernspan record -- python train.py")
	}
	outputs, err := outputOptions(c, filepath.Base(c.Args().First()))
	if err != nil {
		return err
	}
	if err := output.CheckRecordingPaths(outputs.Paths); err != nil {
		return err
	}
	outputs.Paths = output.ExpandPaths(outputs.Paths)
	backend, ok := backends.lookup(c.String("backend"))
	if !ok {
		return console.Usagef("--backend is %s, not %q", console.Alternatives(backends.words()), c.String("backend"))
	}
	flush, ok := flushes.lookup(c.String("cupti-flush"))
	if !ok {
		return console.Usagef("--cupti-flush is %s, not %q",
			console.Alternatives(flushes.words()), c.String("cupti-flush"))
	}
	python, err := pythonMode(c)
	if err != nil {
		return err
	}
	hangAfter, err := hangThreshold(c)
	if err != nil {
		return err
	}
	if err := checkLongJobFlags(c, outputs.Paths); err != nil {
		return err
	}
	options := record.Options{
		Command:   c.Args().Slice(),
		Backend:   backend,
		Getters:   c.Bool("getters"),
		Flush:     flush,
		Python:    python,
		Operators: c.Bool("operators"),
		HangAfter: hangAfter,

		GPUMetrics: c.Bool("gpu-metrics"),
		Schedule: capture.Schedule{
			Paused:   c.Bool("paused"),
			Delay:    c.Duration("delay"),
			Duration: c.Duration("duration"),
			Every:    c.Duration("every"),
		},
		FailOpen: c.Bool("fail-open"),
		Outputs:  outputs,
		Retention: output.Retention{
			RotateBytes: sizeOf(c, "rotate"),
			KeepLast:    c.Duration("keep-last"),
			KeepFiles:   countOf(c, "keep"),
		},
	}
	if err := readListenFlags(c, &options); err != nil {
		return err
	}
	if err := readCalls(c, &options); err != nil {
		return err
	}
	options.Counters, err = counterNames(c)
	if err != nil {
		return err
	}
	options.Toggle, err = toggleSignal(c)
	if err != nil {
		return err
	}
	if outputs.Endpoint != nil {
		outputs.Endpoint.SaveLimit = sizeOf(c, "otlp-save-limit")
	}
	return record.Run(c.Context, options)
}

// namesIn returns the names in a list that commas or spaces separate.
func namesIn(list string) []string {
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

func readCalls(c *cli.Context, options *record.Options) error {
	for _, library := range namesIn(c.String("calls")) {
		switch strings.ToLower(library) {
		case "hsa":
			options.HSA = true
		case "rccl":
			options.RCCL = true
		default:
			return console.Usagef("--calls takes hsa, rccl or both, not %q", library)
		}
	}
	return nil
}

func counterNames(c *cli.Context) ([]string, error) {
	if !c.IsSet("counters") {
		return nil, nil
	}
	partial := []string{
		"delay", "duration", "every", "paused", "toggle-signal", "keep-last", "rotate", "listen", "otlp-metrics",
	}
	if i := slices.IndexFunc(partial, c.IsSet); i >= 0 {
		return nil, console.Usagef("--counters joins two whole runs, and does not go with --%s", partial[i])
	}
	names := namesIn(c.String("counters"))
	isFlag := func(name string) bool { return strings.HasPrefix(name, "-") }
	if len(names) == 0 || slices.ContainsFunc(names, isFlag) {
		return nil, console.Usagef("--counters takes names such as SQ_WAVES,TCC_HIT_sum or dram__bytes.sum, not %q",
			c.String("counters"))
	}
	return names, nil
}

// hangThreshold returns nil if the user has given none.
func hangThreshold(c *cli.Context) (*time.Duration, error) {
	after := c.Duration("hang-after")
	if after != 0 && after < time.Second {
		return nil, console.Usagef("--hang-after takes 1s or more, or 0 to report no hangs")
	}
	var threshold *time.Duration
	if c.IsSet("hang-after") {
		threshold = &after
	}
	return threshold, nil
}

func pythonMode(c *cli.Context) (record.Python, error) {
	if !c.IsSet("python") {
		return record.PythonDefault, nil
	}
	mode, ok := pythonModes.lookup(c.String("python"))
	if !ok {
		return 0, console.Usagef("--python is %s, not %q",
			console.Alternatives(pythonModes.words()), c.String("python"))
	}
	if mode == record.PythonOff && c.Bool("operators") {
		return 0, console.Usagef("--operators needs Python support, and does not go with --python off")
	}
	return mode, nil
}

func checkLongJobFlags(c *cli.Context, paths []string) error {
	rotates := c.IsSet("rotate")
	keepsLast := c.IsSet("keep-last")
	numbersFiles := rotates || keepsLast
	onePerfettoFile := len(paths) == 1 && output.IsPerfetto(paths[0])
	switch {
	case c.Duration("delay") < 0, c.Duration("duration") < 0, keepsLast && c.Duration("keep-last") <= 0:
		return console.Usagef("--delay, --duration and --keep-last take a time such as 30s")
	case c.IsSet("every") && (c.Duration("duration") == 0 || c.Duration("every") <= c.Duration("duration")):
		return console.Usagef("--every needs a shorter --duration, as in --every 60s --duration 1s")
	case keepsLast && (rotates || !onePerfettoFile && len(paths) > 0):
		return console.Usagef("--keep-last needs one %s output or OTLP alone, and does not go with --rotate",
			output.PerfettoExt)
	case rotates && len(paths) == 0:
		return console.Usagef("--rotate needs an output file")
	case c.IsSet("keep") && (c.Uint("keep") == 0 || !numbersFiles):
		return console.Usagef("--keep takes at least 1, and goes with --rotate or --keep-last")
	default:
		return nil
	}
}
