package pprof_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kernspan/kernspan/exporters/pprof"
	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/pipeline"
)

// Write a trace's GPU time as a profile, and find the optimizer's time in its stacks.
func ExampleNewExporter() {
	ctx := context.Background()
	files, err := intercept.Open(ctx, "../../examples/gpt2-train.json.gz")
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	_, err = pipeline.Run(ctx, pipeline.Config{
		Sources:   []pipeline.Source{files},
		Exporters: []pipeline.Exporter{pprof.NewExporter(&file)},
	})
	if err != nil {
		log.Fatal(err)
	}

	p, err := profile.Parse(&file)
	if err != nil {
		log.Fatal(err)
	}
	var total time.Duration
	for _, s := range p.Sample {
		if len(s.Location) > 1 && s.Location[1].Line[0].Function.Name == "aten::_fused_adamw_" {
			total += time.Duration(s.Value[1])
		}
	}
	fmt.Println(p.SampleType[1].Type, "under aten::_fused_adamw_:", total)
	// Output: gpu_time under aten::_fused_adamw_: 2.512986ms
}
