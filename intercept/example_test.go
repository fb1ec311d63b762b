package intercept_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/pipeline"
)

// Open needs no word about the format: this is a gzipped export of Nsight Systems.
func ExampleOpen() {
	ctx := context.Background()
	files, err := intercept.Open(ctx, "../examples/mixed.sqlite.gz")
	if err != nil {
		log.Fatal(err)
	}
	trace, err := pipeline.Run(ctx, pipeline.Config{Sources: []pipeline.Source{files}})
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range trace.Processes {
		fmt.Println(p.Name, p.PID, "ran on", p.Device(0).Name)
	}
	// Output: mixed 1036 ran on NVIDIA H100 80GB HBM3
}
