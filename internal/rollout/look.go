package rollout

// Look makes one read and does nothing.
type Look struct{ At Reads }

// Reads implements Strategy.
func (l Look) Reads(*Memory) Reads { return l.At }

// Next implements Strategy.
func (Look) Next(View, *Memory) Decision { return done }
