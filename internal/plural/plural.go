// Package plural counts things in words.
package plural

import "strconv"

// Of returns "1 machine" or "2 machines".
func Of(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Machines is Of for machines.
func Machines(n int) string { return Of(n, "machine") }
