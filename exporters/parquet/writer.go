package parquet

import (
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/kernspan/kernspan/internal/system/panics"
)

const (
	// A row group is held in memory until it is complete. It ends at whichever bound comes first.
	// The library needs several times groupBytes, as it keeps a dictionary twice and grows it by doubling.
	groupRows  = 1 << 17
	groupBytes = 6 << 20

	// The library's estimate leaves out the index of a dictionary. This is its share for each
	// argument, of which about a quarter are new.
	indexBytes = 16

	pageBytes = 64 << 10 // buffered for each column
)

// A writer encodes chunks of rows into a file, with a goroutine for each column. A column's
// bytes depend on its own values alone, so the file is the same on any number of cores.
type writer struct {
	file    *parquet.GenericWriter[row]
	columns []*columnWriter

	// Of the open row group.
	rows       int
	arguments  int64
	groupStart int64 // an offset in the file
}

type columnWriter struct {
	*parquet.ColumnWriter
	leaf   *leaf
	fill   column
	values []parquet.Value
}

func newWriter(out io.Writer) *writer {
	options := []parquet.WriterOption{
		schema,
		parquet.Compression(newCodec()),
		parquet.PageBufferSize(pageBytes),
		parquet.KeyValueMetadata(versionKey, schemaVersion),
	}
	for _, path := range unbounded {
		options = append(options, parquet.SkipPageBounds(path...), parquet.SkipPageStatistics(path...))
	}
	w := &writer{file: parquet.NewGenericWriter[row](out, options...)}
	for i, path := range schema.Columns() {
		w.columns = append(w.columns, &columnWriter{
			ColumnWriter: w.file.ColumnWriters()[i],
			leaf:         leafAt(path...),
			fill:         columns[strings.Join(path, ".")],
		})
	}
	return w
}

// write adds a chunk to the open row group, and ends the group if it is then full.
func (w *writer) write(c *chunk) error {
	if err := w.eachColumn(func(column *columnWriter) error { return column.write(c) }); err != nil {
		return err
	}
	w.rows += len(c.records)
	w.arguments += int64(len(c.args.values))
	size := w.file.Size() - w.groupStart + indexBytes*w.arguments
	if w.rows < groupRows && size < groupBytes {
		return nil
	}
	if err := w.eachColumn((*columnWriter).Close); err != nil { // it encodes the column's last page
		return err
	}
	err := w.file.Flush()
	w.rows = 0
	w.arguments = 0
	w.groupStart = w.file.Size()
	return err
}

func (w *writer) eachColumn(do func(*columnWriter) error) error {
	var group errgroup.Group
	for _, column := range w.columns {
		group.Go(func() error {
			return panics.AsError(func() error { return do(column) })
		})
	}
	return group.Wait()
}

func (w *columnWriter) write(c *chunk) error {
	w.values = w.fill(w.values[:0], c, w.leaf)
	_, err := w.WriteRowValues(w.values)
	return err
}
