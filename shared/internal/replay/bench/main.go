// Bench prints the figures of the pipeline, measured with the real handlers on the simulated account.
//
// With arguments, it prints only the sections that they name.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"text/tabwriter"
)

type section struct {
	name, title, method string
	print               func(context.Context, io.Writer) error
}

var sections = []section{
	{"latency", "Launch to alert, proven cause", latencyMethod, printLatency},
	{"pass", "One pass over failing instances", passMethod, printPasses},
	{"calls", "Calls when nothing is wrong", quietMethod, printQuiet},
	{"cost", "Monthly cost in USD", costMethod, printCosts},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
			return fmt.Errorf("no section is called %q; choose from latency, pass, calls and cost", name)
		}
	}
	for _, s := range sections {
		if len(names) > 0 && !slices.Contains(names, s.name) {
			continue
		}
		fmt.Fprintf(out, "== %s\n%s\n\n", s.title, s.method)
		table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
		if err := s.print(ctx, table); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Fprintln(table)
		if err := table.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}
