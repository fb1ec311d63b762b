package parquet

import "github.com/parquet-go/parquet-go"

// schemaVersion changes when a column goes or changes its meaning, and not when
// one is added.
const schemaVersion = "1"

// The keys of the file's metadata.
const (
	versionKey  = "kernspan.schema_version"
	problemsKey = "kernspan.problems"
)

// unbounded are the leaves whose least and greatest values would be of no use to a reader.
var unbounded = [][]string{{"args", "key_value", "key"}, {"args", "key_value", "value"}, {"python_stack"}}

var schema = parquet.NewSchema("event", parquet.SchemaOf(row{}))

// A row gives the order, types and encodings of the [columns].
// Integers are signed and times are integers, because Spark has neither unsigned
// types nor nanosecond timestamps. No name needs quoting in DuckDB. The library
// refuses the tag delta on a pointer, so such a column is tagged optional.
type row struct {
	Process int32   `parquet:"process,dict"`
	Rank    *int64  `parquet:"rank,dict"`
	Host    *string `parquet:"host,dict"`
	PID     *int64  `parquet:"pid,dict"`

	ID        int64  `parquet:"id,delta"`
	ParentID  int64  `parquet:"parent_id,optional,delta"`
	Kind      string `parquet:"kind,dict"`
	Name      string `parquet:"name,dict"`
	Start     int64  `parquet:"start_ns,delta"`
	Duration  int64  `parquet:"duration_ns"`
	WallClock bool   `parquet:"wall_clock"`

	Thread   *int64  `parquet:"thread,dict"`
	GPU      *int64  `parquet:"gpu,dict"`
	GPUModel *string `parquet:"gpu_model,dict"`
	Stream   *int64  `parquet:"stream,dict"`
	Queue    *int64  `parquet:"queue,dict"`

	Correlation int64   `parquet:"correlation_id,optional,delta"`
	Linked      bool    `parquet:"linked"`
	Inferred    bool    `parquet:"inferred"`
	Failed      bool    `parquet:"failed"`
	LaunchName  *string `parquet:"launch_name,dict"`
	LaunchDelay int64   `parquet:"launch_delay_ns,optional,delta"`

	OpName       *string `parquet:"op_name,dict"`
	RangeName    *string `parquet:"range_name,dict"`
	TopRangeID   *int64  `parquet:"top_range_id,dict"`
	TopRangeName *string `parquet:"top_range_name,dict"`
	StepName     *string `parquet:"step_name,dict"`

	Bytes    *int64             `parquet:"bytes"`
	Args     map[string]string  `parquet:"args" parquet-key:",dict" parquet-value:",dict"`
	Counters map[string]float64 `parquet:"counters" parquet-key:",dict"`

	Class  *string `parquet:"class,dict"`
	Shapes *string `parquet:"shapes,dict"`

	PythonFile     *string `parquet:"python_file,dict"`
	PythonLine     *int64  `parquet:"python_line,dict"`
	PythonFunction *string `parquet:"python_function,dict"`
	PythonStack    *string `parquet:"python_stack,dict"`
}
