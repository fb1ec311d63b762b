// Package protos holds the part of Perfetto's trace schema that kernspan writes,
// and the Go generated from it. Perfetto publishes no Go module, and its whole
// schema would add 7 MB to the binary.
package protos

//go:generate sh -c "protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=paths=source_relative:. perfetto.proto"
