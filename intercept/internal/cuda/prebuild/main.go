// Prebuild compiles the CUDA recording library for a release build to embed:
//
//	go generate ./intercept/internal/cuda
//	go build -tags release ./cmd/kernspan
//
// The library needs a glibc as new as the one it was built with, so build on the
// oldest system to be supported. For another processor, set CC to a cross-compiler.
package main

import (
	"log"

	"github.com/kernspan/kernspan/intercept/internal/cuda"
)

func main() {
	if err := cuda.Compile("libkernspan.so", "-s"); err != nil {
		log.Fatal(err)
	}
}
