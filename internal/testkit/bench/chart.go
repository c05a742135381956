package main

import (
	"fmt"
	"math"
	"strings"
)

// The colours are mid-tones, which stand out from a white page and from a dark one.
const (
	ink         = "#737c87"
	droverColor = "#2f81f7"
	tofuColor   = "#c9690e"
)

// The layout, in pixels.
const (
	chartWidth          = 800
	plotLeft, plotRight = 100.0, 570.0
	rowHeight           = 22
	droverColumn        = 645
	tofuColumn          = 720
	ratioColumn         = 790
)

// canvas draws times on a logarithmic axis from 10^low to 10^high seconds.
type canvas struct {
	strings.Builder
	low, high float64
}

func (c *canvas) x(seconds float64) float64 {
	return plotLeft + (plotRight-plotLeft)*(math.Log10(seconds)-c.low)/(c.high-c.low)
}

func (c *canvas) text(x float64, y int, attributes, text string) {
	fmt.Fprintf(&c.Builder, "<text x=\"%.1f\" y=\"%d\" %s>%s</text>\n", x, y+4, attributes, text)
}

func (c *canvas) line(x1, x2 float64, y1, y2 int, attributes string) {
	fmt.Fprintf(&c.Builder, "<path d=\"M%.1f %dL%.1f %d\" stroke=%q %s/>\n", x1, y1, x2, y2, ink, attributes)
}

func (c *canvas) floor(x float64, y int) { c.line(x, x, y-7, y+7, `stroke-width="2"`) }

func (c *canvas) ours(x float64, y int) {
	fmt.Fprintf(&c.Builder, "<circle cx=\"%.1f\" cy=\"%d\" r=\"5.5\" fill=%q/>\n", x, y, droverColor)
}

func (c *canvas) theirs(x float64, y int) {
	fmt.Fprintf(&c.Builder, "<rect x=\"%.1f\" y=\"%d\" width=\"10\" height=\"10\" fill=%q/>\n", x-5, y-5, tofuColor)
}

// chart draws a panel for each job, with a row for each fleet.
func (rs results) chart() string {
	c := &canvas{low: math.Log10(latency.Seconds() / 2), high: 1}
	for _, r := range rs {
		if r.Kind != growth {
			c.high = max(c.high, math.Log10(r.Seconds*1.5))
		}
	}
	const title = "Time at 50 ms a request, on a log scale"
	y := 16
	c.text(4, y, "", title)
	for i, entry := range []struct {
		name string
		mark func(float64, int)
	}{{"floor", c.floor}, {"drover", c.ours}, {"OpenTofu", c.theirs}} {
		x := 330 + 80*float64(i)
		entry.mark(x, y)
		c.text(x+11, y, "", entry.name)
	}
	for _, j := range jobs {
		y = c.panel(y+36, j, rs.pairs(j))
	}
	height := y + 14
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13" fill=%q>`+"\n<title>%s</title>\n%s</svg>\n", chartWidth, height, ink, title, c)
}

// panel starts at y, and returns where it ends.
func (c *canvas) panel(y int, j job, pairs []pair) int {
	figures := func(y int, ours, theirs, ratio string) {
		c.text(droverColumn, y, `text-anchor="end" fill="`+droverColor+`"`, ours)
		c.text(tofuColumn, y, `text-anchor="end" fill="`+tofuColor+`"`, theirs)
		c.text(ratioColumn, y, `text-anchor="end" font-weight="bold"`, ratio)
	}
	c.text(4, y, `font-weight="bold" font-size="15"`, strings.ToUpper(string(j[:1]))+string(j[1:]))
	figures(y, "drover", "OpenTofu", "as fast")
	bottom := y + rowHeight*(len(pairs)+1)
	for power := math.Ceil(c.low); power <= c.high; power++ {
		tick := math.Pow(10, power)
		c.line(c.x(tick), c.x(tick), y+rowHeight/2, bottom-rowHeight/2, `opacity="0.3"`)
		c.text(c.x(tick), bottom, `text-anchor="middle" font-size="11"`, fmt.Sprint(tick, " s"))
	}
	for _, p := range pairs {
		y += rowHeight
		c.text(4, y, "", p.ours.label())
		c.line(c.x(p.ours.Seconds), c.x(p.theirs.Seconds), y, y, `stroke-width="2" opacity="0.5"`)
		c.floor(c.x(p.ours.FloorSeconds), y)
		c.theirs(c.x(p.theirs.Seconds), y)
		c.ours(c.x(p.ours.Seconds), y)
		figures(y, seconds(p.ours.Seconds), seconds(p.theirs.Seconds), times(p.speedup())+"×")
	}
	return bottom
}
