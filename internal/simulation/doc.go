// Package simulation tests the promises. It drives the real planner, executor
// and adapters against the sandbox through random histories, on virtual time.
// It holds only tests.
package simulation
