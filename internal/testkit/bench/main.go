// Command bench measures drover beside OpenTofu against the sandbox, and writes
// the figures, their tables and their chart into the docs. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const allFleets = "gce:10 aws:10 gce:100 gce:200 aws:100 growth:1000 growth:10000 gce:1000 aws:500"

// bench is one run of the command.
type bench struct {
	// drover and tofu are the programs' paths.
	drover, tofu string
	docs         string
	results      results
}

func main() {
	var b bench
	fleets := flag.String("fleets", allFleets, "what to measure, each as KIND:GROUPS; with none, only the docs are written")
	tools := flag.String("tools", "drover tofu", "whom to measure")
	flag.StringVar(&b.drover, "drover", "bin/drover", "the drover `program`")
	flag.StringVar(&b.tofu, "tofu", ".tools/opentofu/bin/tofu", "the OpenTofu `program`, with its providers in ../plugins")
	flag.StringVar(&b.docs, "docs", "docs/how-it-works", "the `folder` of performance.md, the data and the chart")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, strings.Fields(*fleets), strings.Fields(*tools))
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run goes on after a failure, so that a long run loses only the rows that failed.
func (b *bench) run(ctx context.Context, fleetNames, toolNames []string) (err error) {
	var fleets []fleet
	for _, name := range fleetNames {
		f, err := parseFleet(name)
		if err != nil {
			return err
		}
		fleets = append(fleets, f)
	}
	if i := slices.IndexFunc(toolNames, func(name string) bool { return name != drover && name != tofu }); i >= 0 {
		return fmt.Errorf("there is no tool %q; there are %s and %s", toolNames[i], drover, tofu)
	}
	for _, program := range []*string{&b.drover, &b.tofu} {
		if *program, err = filepath.Abs(*program); err != nil {
			return err
		}
	}
	if b.results, err = loadResults(b.docs); err != nil {
		return err
	}
	var failures []error
	for _, f := range fleets {
		for _, tool := range toolNames {
			if ctx.Err() != nil || tool == tofu && f.Kind == growth {
				continue
			}
			if err := b.measureFleet(ctx, f, tool); err != nil {
				failures = append(failures, fmt.Errorf("%s, %s: %w", f.label(), tool, err))
				fmt.Printf("%-11s %-6s failed\n", f.label(), tool)
			}
		}
	}
	return errors.Join(append(failures, ctx.Err(), b.results.publish(b.docs))...)
}
