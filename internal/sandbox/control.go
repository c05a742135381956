package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const (
	controlPrefix = "/sandbox/v1/"
	serviceName   = "drover-sandbox"
)

// The bodies of the control API that have no exported type.
type (
	nothing   struct{}
	pingReply struct {
		Service string `json:"service"`
	}
	errorReply struct {
		Error string `json:"error"`
	}
	scaleRequest struct {
		Unit  string `json:"unit"`
		Total int    `json:"total"`
	}
	outageRequest struct {
		Zone string `json:"zone"`
		Down bool   `json:"down"`
	}
	spotRequest struct {
		Zone     string        `json:"zone"`
		Machines int           `json:"machines"`
		Notice   time.Duration `json:"noticeNanos,omitempty"`
	}
	quotaRequest struct {
		Region   string `json:"region"`
		Machines int    `json:"machines"`
	}
)

func (s *Server) controlAPI() http.Handler {
	mux := http.NewServeMux()
	route := func(method, path string, h http.Handler) { mux.Handle(method+" "+controlPrefix+path, h) }

	route("GET", "ping", endpoint(s, func(context.Context, nothing) (pingReply, error) {
		return pingReply{Service: serviceName}, nil
	}))
	route("GET", "units", endpoint(s, s.units))
	route("GET", "resources", endpoint(s, s.resources))
	route("POST", "scale", command(s, s.scale))
	route("POST", "stockouts", command(s, s.addStockout))
	route("POST", "stockouts/clear", command(s, s.clearStockout))
	route("POST", "outage", command(s, s.setOutage))
	route("POST", "spot", command(s, s.setSpotStock))
	route("POST", "quota", command(s, s.setQuota))
	route("POST", "reset", command(s, s.reset))
	route("POST", "faults", command(s, func(_ context.Context, f Fault) error {
		if err := f.validate(); err != nil {
			return err
		}
		s.faults = append(s.faults, &armedFault{Fault: f})
		return nil
	}))
	route("POST", "faults/clear", command(s, func(context.Context, nothing) error {
		s.faults = nil
		return nil
	}))
	route("GET", "requests", endpoint(s, func(context.Context, nothing) ([]Request, error) {
		return append([]Request{}, s.requests.entries...), nil
	}))
	route("POST", "requests/clear", command(s, func(context.Context, nothing) error {
		s.requests = requestLog{}
		return nil
	}))
	return mux
}

// endpoint serves f as JSON, under the server's lock.
func endpoint[In, Out any](s *Server, f func(context.Context, In) (Out, error)) http.Handler {
	call := func(r *http.Request) (out Out, err error) {
		var in In
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			return out, fmt.Errorf("reading the request: %w", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return f(r.Context(), in)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out, err := call(r)
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode(errorReply{Error: err.Error()})
			return
		}
		_ = json.NewEncoder(w).Encode(out)
	})
}

// command is an endpoint with no result.
func command[In any](s *Server, f func(context.Context, In) error) http.Handler {
	return endpoint(s, func(ctx context.Context, in In) (nothing, error) { return nothing{}, f(ctx, in) })
}

// catchUpAll brings every cloud to the present. Call it before changing the world, so that a new stockout or quota does
// not apply to events that were due earlier.
func (s *Server) catchUpAll(ctx context.Context) error {
	if err := s.acquire(ctx); err != nil {
		return err
	}
	for _, c := range s.clouds {
		c.catchUp()
	}
	return nil
}

func (s *Server) units(ctx context.Context, _ nothing) ([]sim.Unit, error) {
	if err := s.catchUpAll(ctx); err != nil {
		return nil, err
	}
	units := []sim.Unit{}
	for _, c := range s.clouds {
		units = append(units, c.Units()...)
	}
	slices.SortStableFunc(units, func(a, b sim.Unit) int { return cmp.Compare(a.Name, b.Name) })
	return units, nil
}

func (s *Server) resources(ctx context.Context, _ nothing) ([]string, error) {
	if err := s.catchUpAll(ctx); err != nil {
		return nil, err
	}
	names := []string{}
	for _, c := range s.clouds {
		names = append(names, c.Resources()...)
	}
	slices.Sort(names)
	return names, nil
}

func (s *Server) scale(ctx context.Context, req scaleRequest) error {
	if req.Total < 0 {
		return fmt.Errorf("a unit cannot have %d machines", req.Total)
	}
	if err := s.catchUpAll(ctx); err != nil {
		return err
	}
	for _, c := range s.clouds {
		if found, err := c.Scale(req.Unit, req.Total); found || err != nil {
			return err
		}
	}
	return fmt.Errorf("the sandbox has no unit named %q; `drover status` lists a fleet's units", req.Unit)
}

func (s *Server) addStockout(ctx context.Context, out sim.Stockout) error {
	if out.Zone == "" {
		return errors.New("a stockout needs a zone")
	}
	if err := s.catchUpAll(ctx); err != nil {
		return err
	}
	if !slices.Contains(s.world.Stockouts, out) {
		s.world.Stockouts = append(s.world.Stockouts, out)
	}
	return nil
}

func (s *Server) clearStockout(ctx context.Context, which sim.Stockout) error {
	if which.Zone == "" {
		return errors.New("a stockout needs a zone")
	}
	if err := s.catchUpAll(ctx); err != nil {
		return err
	}
	s.world.Stockouts = slices.DeleteFunc(s.world.Stockouts, func(out sim.Stockout) bool {
		return out.Zone == which.Zone && (out.SpotOnly || !which.SpotOnly) &&
			(which.MachineType == "" || which.MachineType == out.MachineType)
	})
	return nil
}

func (s *Server) setSpotStock(ctx context.Context, req spotRequest) error {
	if req.Zone == "" || req.Notice < 0 {
		return errors.New("a spot cap needs a zone, and a notice time of 0 or more")
	}
	if err := s.catchUpAll(ctx); err != nil {
		return err
	}
	if req.Machines < 0 {
		delete(s.world.SpotStock, req.Zone)
		return nil
	}
	if s.world.SpotStock == nil {
		s.world.SpotStock = map[string]int{}
	}
	s.world.SpotStock[req.Zone] = req.Machines
	for _, c := range s.clouds {
		if market, has := c.Service.(sim.Reclaimer); has {
			market.Reclaim(req.Zone, req.Machines, req.Notice)
		}
	}
	return nil
}

func (s *Server) setOutage(ctx context.Context, req outageRequest) error {
	if req.Zone == "" {
		return errors.New("an outage needs a zone")
	}
	if err := s.catchUpAll(ctx); err != nil {
		return err
	}
	if s.world.Outages = slices.DeleteFunc(slices.Clone(s.world.Outages), func(zone string) bool { return zone == req.Zone }); req.Down {
		s.world.Outages = append(s.world.Outages, req.Zone)
	}
	return nil
}

func (s *Server) setQuota(ctx context.Context, req quotaRequest) error {
	if req.Region == "" {
		return errors.New("a quota needs a region")
	}
	if err := s.catchUpAll(ctx); err != nil {
		return err
	}
	if req.Machines < 0 {
		delete(s.world.Quotas, req.Region)
		return nil
	}
	if s.world.Quotas == nil {
		s.world.Quotas = map[string]int{}
	}
	s.world.Quotas[req.Region] = req.Machines
	return nil
}

// reset empties the sandbox. It never reads the state file, so it works even when that file is damaged.
func (s *Server) reset(ctx context.Context, _ nothing) error {
	s.faults, s.requests = nil, requestLog{}
	if s.disk != nil {
		if err := s.lease(ctx); err != nil {
			return err
		}
		if err := s.disk.remove(); err != nil {
			return err
		}
	}
	return s.restore(nil)
}
