package output

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/plan"
	"github.com/drover-project/drover/internal/price"
	"github.com/drover-project/drover/internal/ptr"
	"github.com/drover-project/drover/internal/slicesx"
)

// money formats an amount. From $100 up, it rounds to whole dollars.
func money(d price.Dollars) string {
	switch {
	case d.Unknown:
		return "unknown"
	case d.Amount == 0 || math.Abs(d.Amount) >= 100:
		return "$" + thousands(int(math.Round(d.Amount)))
	}
	return fmt.Sprintf("$%.2f", d.Amount)
}

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}

func fromTo(now, after price.Dollars) string {
	if money(now) == money(after) {
		return money(now)
	}
	return money(now) + " → " + money(after)
}

// cost writes the line with one group's monthly cost. It writes nothing if c is nil.
func (p *page) cost(c *price.Monthly, amount func(*price.Monthly) string) {
	if c == nil {
		return
	}
	line := "    a month: " + amount(c)
	if c.Min != c.Max {
		line += fmt.Sprintf("; %s to %s at its bounds", money(c.Min), money(c.Max))
	}
	if c.Fallback != (price.Dollars{}) {
		line += fmt.Sprintf("; fallback costs %s, which is %s more than spot", money(c.Fallback), money(c.FallbackExtra))
	}
	p.line("%s", line)
}

func costChange(c *price.Monthly) string { return fromTo(c.Now, c.After) }

// totalCost returns the line with the total monthly cost, or "" if costs were not asked for.
func (plans Plans) totalCost() string {
	var now, after price.Dollars
	note := ""
	for _, p := range plans {
		for _, g := range p.Groups {
			now, after = now.Plus(ptr.Deref(g.MonthlyCost).Now), after.Plus(ptr.Deref(g.MonthlyCost).After)
		}
		note = p.PriceNote
	}
	if note == "" {
		return ""
	}
	return "A month: " + fromTo(now, after) + ". " + note
}

func (s Status) totalCost() string {
	var now price.Dollars
	note := ""
	for _, f := range s {
		for _, g := range f.Groups {
			now = now.Plus(ptr.Deref(f.Costs[g.Name]).Now)
		}
		note = f.PriceNote
	}
	if note == "" {
		return ""
	}
	return "A month: " + money(now) + ". " + note
}

func costRow(g *plan.Group) string {
	cells := slicesx.Map([]price.Dollars{g.MonthlyCost.Now, g.MonthlyCost.After, g.MonthlyCost.Min, g.MonthlyCost.Max}, money)
	return "| " + escape(g.Name) + " | " + strings.Join(slicesx.Map(cells, escape), " | ") + " |"
}
