// Command fatbin is go generate's way into package kernelbuild.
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
