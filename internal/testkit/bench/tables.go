package main

import (
	"fmt"
	"strings"
)

// fill puts each table between its markers on the page.
func (rs results) fill(page string) (string, error) {
	tables := map[string]string{"growth": rs.growthTable(), "rates": rs.rateTable()}
	for _, j := range jobs {
		tables[string(j)] = rs.jobTable(j)
	}
	for name, table := range tables {
		const end = "<!-- end -->"
		start := "<!-- make bench: " + name + " -->"
		before, rest, _ := strings.Cut(page, start)
		_, after, found := strings.Cut(rest, end)
		if !found {
			return "", fmt.Errorf("%s lacks %s, or %s after it", pageFile, start, end)
		}
		page = before + start + "\n\n" + table + "\n" + end + after
	}
	return page, nil
}

func line(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// header aligns all columns but the first to the right.
func header(titles ...string) string {
	return line(titles...) + "| --- |" + strings.Repeat(" ---: |", len(titles)-1) + "\n"
}

func (rs results) jobTable(j job) string {
	table := header("Groups", "Floor", "drover", "OpenTofu", "Times as fast", "Requests", "OpenTofu's", "Memory", "OpenTofu's")
	for _, p := range rs.pairs(j) {
		table += line(p.ours.label(), seconds(p.ours.FloorSeconds), seconds(p.ours.Seconds), seconds(p.theirs.Seconds), times(p.speedup()),
			thousands(p.ours.Requests), thousands(p.theirs.Requests), megabytes(p.ours), megabytes(p.theirs))
	}
	return table
}

func (rs results) rateTable() string {
	table := header("First apply", "drover at its peak", "OpenTofu at its peak")
	for _, p := range rs.pairs(firstApply) {
		table += line(p.ours.label(), p.ours.peakRate(), p.theirs.peakRate())
	}
	return table
}

// growthTable compares each fleet size with the smallest.
func (rs results) growthTable() string {
	table := header("Job", "Groups", "Time", "CPU time", "Memory")
	for _, j := range jobs {
		var smallest row
		for _, r := range rs {
			if r.Kind != growth || r.Job != j {
				continue
			}
			cells := []string{seconds(r.Seconds), seconds(r.CPUSeconds), megabytes(r)}
			if smallest.Groups == 0 {
				smallest = r
			} else {
				for i, ratio := range []float64{r.Seconds / smallest.Seconds, r.CPUSeconds / smallest.CPUSeconds, float64(r.PeakMB) / float64(smallest.PeakMB)} {
					cells[i] += fmt.Sprintf(" (%.1f×)", ratio)
				}
			}
			table += line(append([]string{string(j), r.label()}, cells...)...)
		}
	}
	return table
}

func (r row) peakRate() string { return fmt.Sprintf("%.0f%% of %s", 100*r.LimitShare, r.Limit) }

func megabytes(r row) string { return thousands(r.PeakMB) + " MB" }

func seconds(s float64) string {
	switch {
	case s < 1:
		return fmt.Sprintf("%.2f s", s)
	case s < 100:
		return fmt.Sprintf("%.1f s", s)
	}
	return fmt.Sprintf("%.0f s", s)
}

// times formats a ratio. It rounds down, so that a ratio never appears to meet a target that it misses.
func times(ratio float64) string {
	if ratio < 10 {
		return fmt.Sprintf("%.1f", float64(int(ratio*10))/10)
	}
	return fmt.Sprint(int(ratio))
}

func thousands(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
