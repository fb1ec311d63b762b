package perfetto_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/kernspan/kernspan/exporters/perfetto"
	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/pipeline"
)

// Convert a trace for ui.perfetto.dev. The result is an input too.
func ExampleNewExporter() {
	ctx := context.Background()
	files, err := intercept.Open(ctx, "../../examples/mixed.sqlite.gz")
	if err != nil {
		log.Fatal(err)
	}
	file, err := os.CreateTemp("", "*.pftrace")
	if err != nil {
		log.Fatal(err)
	}
	_, err = pipeline.Run(ctx, pipeline.Config{
		Sources:   []pipeline.Source{files},
		Exporters: []pipeline.Exporter{perfetto.NewExporter(file)},
	})
	if err != nil {
		log.Fatal(err)
	}

	if files, err = intercept.Open(ctx, file.Name()); err != nil {
		log.Fatal(err)
	}
	trace, err := pipeline.Run(ctx, pipeline.Config{Sources: []pipeline.Source{files}})
	if err := errors.Join(err, file.Close(), os.Remove(file.Name())); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the file holds the process", trace.Processes[0].Name)
	// Output: the file holds the process mixed
}
