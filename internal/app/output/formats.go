package output

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kernspan/kernspan/exporters/otlp"
	"github.com/kernspan/kernspan/exporters/parquet"
	"github.com/kernspan/kernspan/exporters/perfetto"
	"github.com/kernspan/kernspan/exporters/pprof"
	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/internal/semantics/classes"
	"github.com/kernspan/kernspan/pipeline"
)

// The extensions that commands also use on their own.
const (
	PerfettoExt = ".pftrace"
	SpansExt    = ".jsonl"
)

// A format is a kind of file that -o can write.
type format struct {
	extension   string
	purpose     string // for the help
	newExporter func(io.Writer, Options) pipeline.Exporter

	drawsWaves bool   // it holds a thread trace's events, and not only their totals
	rotates    bool   // a recording can split it over several files
	whyNotLive string // if set, a recording cannot write it
}

// formats lists every format. The help, the checks and both ways of opening a file read
// this table, so a new format needs only a row.
var formats = []format{
	{
		extension:   PerfettoExt,
		purpose:     "Perfetto",
		newExporter: newPerfettoExporter,
		drawsWaves:  true,
		rotates:     true,
	},
	{
		extension: SpansExt,
		purpose:   "OTLP/JSON lines",
		newExporter: func(w io.Writer, options Options) pipeline.Exporter {
			return newSpanExporter(otlp.NewFile(w), options)
		},
		rotates: true,
	},
	{
		extension:   ".parquet",
		purpose:     "SQL",
		newExporter: newParquetExporter,
		drawsWaves:  true,
		whyNotLive:  "a Parquet file is unreadable until it is complete",
	},
	{
		extension:   ".pprof",
		purpose:     "flame graphs",
		newExporter: func(w io.Writer, _ Options) pipeline.Exporter { return pprof.NewExporter(w) },
	},
}

func newPerfettoExporter(w io.Writer, options Options) pipeline.Exporter {
	exporter := perfetto.NewExporter(w)
	exporter.ShortNames = options.ShortNames
	return exporter
}

func newSpanExporter(to otlp.Destination, options Options) *otlp.Exporter {
	exporter := otlp.NewExporter(to, options.Spans)
	exporter.Classify = classes.Func(options.ClassRules)
	return exporter
}

func newParquetExporter(w io.Writer, options Options) pipeline.Exporter {
	exporter := parquet.NewExporter(w)
	exporter.Classify = classes.Func(options.ClassRules)
	return exporter
}

// Extension returns the extension of a path, in lower case.
func Extension(path string) string {
	return strings.ToLower(filepath.Ext(path))
}

// IsPerfetto reports whether path names a file for Perfetto.
func IsPerfetto(path string) bool {
	return Extension(path) == PerfettoExt
}

// DescribeFormats says what each extension is for.
func DescribeFormats() string {
	return describeFormats(false)
}

// DescribeRecordingFormats is [DescribeFormats] for the formats that can be written live.
func DescribeRecordingFormats() string {
	return describeFormats(true)
}

func describeFormats(recording bool) string {
	var phrases []string
	for _, f := range formats {
		if recording && f.whyNotLive != "" {
			continue
		}
		phrases = append(phrases, f.extension+" for "+f.purpose)
	}
	return strings.Join(phrases, ", ")
}

func formatOf(path string) (format, error) {
	var known []string
	for _, f := range formats {
		if f.extension == Extension(path) {
			return f, nil
		}
		known = append(known, f.extension)
	}
	return format{}, console.Usagef("cannot tell the format of the output %s: end its name in %s",
		path, console.Alternatives(known))
}

// CheckPaths refuses a path that has no known format, or that is named twice.
func CheckPaths(paths []string) error {
	return checkPaths(paths, false)
}

// CheckRecordingPaths is [CheckPaths], and also refuses the formats that cannot be written live.
func CheckRecordingPaths(paths []string) error {
	return checkPaths(paths, true)
}

func checkPaths(paths []string, recording bool) error {
	var seen []string
	for _, path := range paths {
		f, err := formatOf(path)
		if err != nil {
			return err
		}
		if recording && f.whyNotLive != "" {
			return console.Usagef("%s: record to a %s and convert that", f.whyNotLive, PerfettoExt)
		}
		clean := filepath.Clean(path)
		if slices.Contains(seen, clean) {
			return console.Usagef("the output %s is named twice", path)
		}
		seen = append(seen, clean)
	}
	return nil
}

// CheckNotInput refuses an output that would replace an input.
func CheckNotInput(inputs []string, outputs ...string) error {
	for _, path := range outputs {
		existing, err := os.Stat(path)
		if err != nil {
			continue
		}
		for _, input := range inputs {
			info, err := os.Stat(input)
			if err == nil && os.SameFile(existing, info) {
				return console.Usagef("the output %s would replace the input %s: name another with -o", path, input)
			}
		}
	}
	return nil
}
