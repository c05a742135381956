// Command print is a small stand-in for drover version, so that a test need not link the SDKs.
package main

import (
	"fmt"

	"github.com/drover-project/drover/internal/version"
)

func main() { fmt.Print(version.String()) }
