package parquet_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/kernspan/kernspan/exporters/parquet"
	"github.com/kernspan/kernspan/intercept"
	"github.com/kernspan/kernspan/pipeline"
)

// Write a trace as a table, and count its kernels with a Parquet reader.
func ExampleNewExporter() {
	ctx := context.Background()
	files, err := intercept.Open(ctx, "../../examples/mixed.sqlite.gz")
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	_, err = pipeline.Run(ctx, pipeline.Config{
		Sources:   []pipeline.Source{files},
		Exporters: []pipeline.Exporter{parquet.NewExporter(&file)},
	})
	if err != nil {
		log.Fatal(err)
	}

	type row struct {
		Kind string `parquet:"kind"`
	}
	rows, err := parquetgo.Read[row](bytes.NewReader(file.Bytes()), int64(file.Len()))
	if err != nil {
		log.Fatal(err)
	}
	kinds := map[string]int{}
	for _, r := range rows {
		kinds[r.Kind]++
	}
	fmt.Println(kinds["kernel"], "kernels and", kinds["copy"], "copies")
	// Output: 442 kernels and 200 copies
}
