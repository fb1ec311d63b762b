package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/kernspan/kernspan/exporters/otlp"
	"github.com/kernspan/kernspan/internal/app/console"
	"github.com/kernspan/kernspan/internal/app/output"
)

// minSpans is the least that [otlp.Config] takes for MaxSpans without raising it.
const minSpans = 8

var spanDetails = enum[otlp.Detail]{
	{word: "requests", value: otlp.Requests},
	{word: "summary", value: otlp.Summary},
	{word: "kernels", value: otlp.Kernels},
	{word: "all", value: otlp.All},
}

// nameForms says of each form of kernel names whether it is short.
var nameForms = enum[bool]{
	{word: "full", value: false},
	{word: "short", value: true},
}

func namesFlag(byDefault string) cli.Flag {
	return withChoices(&cli.StringFlag{
		Name:  "names",
		Usage: "name kernels in Perfetto in this `FORM`",
		Value: byDefault,
	}, nameForms.words())
}

func wantsShortNames(c *cli.Context) (bool, error) {
	short, ok := nameForms.lookup(c.String("names"))
	if !ok {
		forms := console.Alternatives(nameForms.words())
		return false, console.Usagef("--names is %s, not %q", forms, c.String("names"))
	}
	return short, nil
}

// outputFlags are the flags of every command that writes a trace. The help of -o lists formats.
func outputFlags(formats string) []cli.Flag {
	files := &cli.StringSliceFlag{
		Name:      "output",
		Aliases:   []string{"o"},
		Usage:     "write `FILE`: " + formats,
		TakesFile: true,
		KeepSpace: true,
	}
	return slices.Concat([]cli.Flag{files, classFlag()}, spanFlags(), sendFlags())
}

// spanFlags say what spans to make, for files and endpoints alike.
func spanFlags() []cli.Flag {
	const category = "Spans (.jsonl and --otlp):"
	return []cli.Flag{
		withChoices(&cli.StringFlag{
			Name:     "detail",
			Category: category,
			Usage:    "make spans at `LEVEL`",
			Value:    "kernels",
		}, spanDetails.words()),
		&cli.IntFlag{
			Name:     "max-spans",
			Category: category,
			Usage:    "put at most `N` spans in a trace",
			Value:    5000,
		},
		&cli.StringFlag{
			Name:        "traceparent",
			Category:    category,
			Usage:       "put the whole run under the span in this W3C `HEADER`",
			DefaultText: "$TRACEPARENT",
		},
		&cli.Float64Flag{
			Name:     "sample",
			Category: category,
			Usage:    "keep this `SHARE` of whole traces, above 0 and up to 1",
			Value:    1,
		},
		&cli.DurationFlag{
			Name:        "slower-than",
			Category:    category,
			Usage:       "keep only requests and traces that last at least `DURATION`, such as 50ms",
			DefaultText: "keep all",
		},
		&cli.BoolFlag{
			Name:               "shift-to-now",
			Category:           category,
			Usage:              "shift all times so that the trace ends now, where a backend's search finds it",
			DisableDefaultText: true,
		},
	}
}

func sendFlags() []cli.Flag {
	const category = "Sending (the OTEL_EXPORTER_OTLP_* variables give headers, TLS and compression):"
	return []cli.Flag{
		&cli.BoolFlag{
			Name:               "otlp",
			Category:           category,
			Usage:              "send spans to an OTLP endpoint",
			DisableDefaultText: true,
		},
		&cli.StringFlag{
			Name:        "otlp-endpoint",
			Category:    category,
			Usage:       "send to `URL`; implies --otlp",
			DefaultText: "$OTEL_EXPORTER_OTLP_ENDPOINT, or http://localhost:4318",
		},
		withChoices(&cli.StringFlag{
			Name:        "otlp-protocol",
			Category:    category,
			Usage:       "speak `PROTOCOL`",
			DefaultText: "$OTEL_EXPORTER_OTLP_PROTOCOL, or grpc on port 4317",
		}, []string{"http/protobuf", "http/json", "grpc"}),
		&cli.DurationFlag{
			Name:     "otlp-timeout",
			Category: category,
			Usage:    "retry a request for `DURATION`, then save its spans to a file",
			Value:    30 * time.Second,
		},
		&cli.GenericFlag{
			Name:        "otlp-rate",
			Category:    category,
			Usage:       "send at most `SIZE` a second, counted before compression",
			Value:       new(size),
			DefaultText: "no limit",
		},
		&cli.StringFlag{
			Name:        "otlp-save-folder",
			Category:    category,
			Usage:       "save the spans that cannot be sent in `FOLDER`",
			TakesFile:   true,
			DefaultText: "the current one",
		},
	}
}

func wantsSending(c *cli.Context) bool {
	return c.Bool("otlp") || c.IsSet("otlp-endpoint")
}

func namesOutputs(c *cli.Context) bool {
	return c.IsSet("output") || wantsSending(c)
}

// outputOptions reads outputFlags. If they name no output, the output is NAME.pftrace.
func outputOptions(c *cli.Context, name string) (options output.Options, err error) {
	options.Paths = c.StringSlice("output")
	if !namesOutputs(c) {
		options.Paths = []string{name + output.PerfettoExt}
	}
	if wantsSending(c) {
		options.Endpoint = &output.Endpoint{
			URL:            c.String("otlp-endpoint"),
			Protocol:       c.String("otlp-protocol"),
			Timeout:        c.Duration("otlp-timeout"),
			BytesPerSecond: sizeOf(c, "otlp-rate"),
			Name:           name,
			SaveFolder:     c.String("otlp-save-folder"),
		}
	}
	options.ClassRules, err = classRulesOf(c)
	if err != nil {
		return options, err
	}
	options.Spans, err = spanConfig(c)
	return options, err
}

func spanConfig(c *cli.Context) (otlp.Config, error) {
	detail, knownDetail := spanDetails.lookup(c.String("detail"))
	config := otlp.Config{
		Detail:     detail,
		MaxSpans:   c.Int("max-spans"),
		Sample:     c.Float64("sample"),
		SlowerThan: c.Duration("slower-than"),
	}
	sampleIsShare := 0 < config.Sample && config.Sample <= 1
	switch {
	case !knownDetail:
		levels := console.Alternatives(spanDetails.words())
		return config, console.Usagef("--detail is %s, not %q", levels, c.String("detail"))
	case config.MaxSpans < minSpans:
		return config, console.Usagef("--max-spans must be at least %d", minSpans)
	case !sampleIsShare:
		return config, console.Usagef("--sample is a share above 0 and up to 1, such as 0.1")
	case config.SlowerThan < 0:
		return config, console.Usagef("--slower-than cannot be negative")
	}
	if c.Bool("shift-to-now") {
		config.EndAt = time.Now()
	}
	var err error
	config.Parent, err = parentSpan(c.String("traceparent"))
	return config, err
}

// parentSpan returns the span that the flag, or else the environment, names as the parent of
// the whole run. A bad flag is an error, and a bad variable only a warning.
func parentSpan(flag string) (trace.SpanContext, error) {
	header := strings.TrimSpace(cmp.Or(flag, os.Getenv("TRACEPARENT")))
	carrier := propagation.MapCarrier{"traceparent": strings.ToLower(header)}
	if flag == "" {
		carrier["tracestate"] = os.Getenv("TRACESTATE")
	}
	extracted := propagation.TraceContext{}.Extract(context.Background(), carrier)
	parent := trace.SpanContextFromContext(extracted)
	if header == "" || parent.IsValid() {
		return parent, nil
	}

	const form = "00-<32 hex>-<16 hex>-<2 hex>"
	if flag != "" {
		return parent, console.Usagef("--traceparent %q is not of the form %s", header, form)
	}
	console.Warn("TRACEPARENT is not of the form %s, and was ignored", form)
	return parent, nil
}
