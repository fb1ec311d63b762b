package main

import (
	"cmp"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/kernspan/kernspan/exporters/otlp"
	"github.com/kernspan/kernspan/pipeline/event"
)

// resend sends files of spans, such as those that an earlier run could not deliver.
func resend(c *cli.Context, j *job, out *outputs) error {
	if !wantsSending(c) || len(out.paths) > 0 {
		return usagef("%s holds finished spans, which can only be sent: give --otlp and no -o", j.inputs.Names()[0])
	}
	for _, flag := range append(spanFlags(), filterFlags()...) {
		if name := flag.Names()[0]; c.IsSet(name) {
			return usagef("--%s does not apply to %s, whose spans are sent as they are", name, j.inputs.Names()[0])
		}
	}
	s, err := startSending(c, out.stem, 0)
	if err != nil {
		return err
	}
	defer s.discard()
	readErr := j.inputs.EachOther(c.Context, new(event.Problems), func(_ string, lines io.Reader) error {
		_, err := otlp.Resend(c.Context, lines, s.Sender)
		return err
	})
	outcome, err := s.finish(c)
	if outcome != "" {
		say("%s", outcome)
	}
	if readErr != nil && err != nil {
		say("%v", err)
	}
	return cmp.Or(readErr, err)
}
