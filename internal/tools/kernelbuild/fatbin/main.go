// Command fatbin compiles a CUDA source for go generate. Package kernelbuild describes its arguments.
package main

import (
	"fmt"
	"os"

	"github.com/ncclrun/ncclrun/internal/tools/kernelbuild"
)

func main() {
	if err := kernelbuild.Build(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "fatbin:", err)
		os.Exit(1)
	}
}
