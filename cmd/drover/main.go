// Command drover manages groups of cloud machines.
package main

import (
	"os"

	"github.com/drover-project/drover/internal/cli"
)

func main() { os.Exit(cli.Main()) }
