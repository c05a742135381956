package apply

import "github.com/drover-project/drover/internal/cloud"

// nameSet holds machines by name, with their shares of the size. The zero value is empty.
type nameSet map[string]int

func (s *nameSet) add(machines []cloud.Machine) {
	if *s == nil {
		*s = nameSet{}
	}
	for _, m := range machines {
		(*s)[m.Name] = m.Size()
	}
}

func (s nameSet) has(m cloud.Machine) bool { return s[m.Name] > 0 }

func (s nameSet) shares() (total int) {
	for _, share := range s {
		total += share
	}
	return total
}

func first[T any](items []T, n int) []T { return items[:max(min(n, len(items)), 0)] }

func isHealthy(m cloud.Machine) bool { return m.State == cloud.Healthy }

func isUnhealthy(m cloud.Machine) bool { return m.State != cloud.Healthy }
