package pipeline_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log"
	"time"

	"github.com/kernspan/kernspan/exporters/perfetto"
	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/pipeline"
	"github.com/kernspan/kernspan/pipeline/event"
)

// timeByOperator is an exporter that sums kernel time by the operator behind it.
type timeByOperator map[string]time.Duration

func (sums timeByOperator) Export(_ context.Context, _ *event.Trace, batches iter.Seq[*event.Batch]) error {
	for b := range batches {
		for _, e := range b.Events {
			if op := e.Enclosing(event.Op); e.Kind == event.Kernel && op != nil {
				sums[op.Name] += e.Duration()
			}
		}
	}
	return nil
}

// Convert a PyTorch trace for Perfetto, and ask a question of it in the same pass.
func Example() {
	ctx := context.Background()
	files, err := intercept.Open(ctx, "../examples/gpt2-train.json.gz")
	if err != nil {
		log.Fatal(err)
	}
	pftrace := io.Discard // or a file, to open in ui.perfetto.dev
	sums := timeByOperator{}
	_, err = pipeline.Run(ctx, pipeline.Config{
		Sources:   []pipeline.Source{files},
		Exporters: []pipeline.Exporter{perfetto.NewExporter(pftrace), sums},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the optimizer's kernels took", sums["aten::_fused_adamw_"])
	// Output: the optimizer's kernels took 2.512986ms
}
