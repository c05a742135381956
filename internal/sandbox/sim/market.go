package sim

import (
	"slices"
)

// The sandbox's prices are made up, in dollars an hour. They are the same in every cloud and region.
const (
	CorePrice, GiBPrice, GPUPrice = 0.03, 0.005, 1.0
	// SpotShare is the spot price as a fraction of the on-demand price.
	SpotShare = 0.3
)

// Price is what a machine costs on demand.
func (h Hardware) Price() float64 {
	return float64(h.MilliCPU)/1000*CorePrice + float64(h.MemoryMiB)/1024*GiBPrice + float64(h.GPUs)*GPUPrice
}

// SpotScore rates the chance of getting a spot machine: 0.9 if any of the zones has any of the types in stock, and otherwise 0.1.
func (w *World) SpotScore(zones, machineTypes []string) float64 {
	for _, zone := range zones {
		stock, capped := w.SpotStock[zone]
		inStock := slices.ContainsFunc(machineTypes, func(name string) bool { return w.InStock(zone, name, true) })
		if inStock && (!capped || stock > 0) {
			return 0.9
		}
	}
	return 0.1
}
