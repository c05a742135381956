package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

const formatVersion = 1

// stateFile is the content of sandbox.json. The file also has a random "revision" near its start, which is never decoded:
// fileStamp compares it as bytes.
type stateFile struct {
	FormatVersion int                        `json:"formatVersion"`
	World         worldState                 `json:"world"`
	Services      map[string]json.RawMessage `json:"services"`
}

type worldState struct {
	Stockouts []sim.Stockout `json:"stockouts,omitempty"`
	Outages   []string       `json:"outages,omitempty"`
	SpotStock map[string]int `json:"spotStock,omitempty"`
	Quotas    map[string]int `json:"quotas,omitempty"`
}

func (s *Server) reloadIfChanged() error {
	d := s.disk
	stamp, err := d.stamp()
	if err == nil && d.loaded && stamp == d.seen {
		return nil
	}
	d.loaded = false
	var data []byte
	if err == nil {
		data, err = d.read()
	}
	if err == nil {
		err = s.restore(data)
	}
	if err != nil {
		return fmt.Errorf("cannot use the sandbox's state in %s: %w; `drover sandbox reset` starts afresh", d.path, err)
	}
	d.seen, d.loaded = stamp, true
	return nil
}

// restore replaces the state with a state file's content; nil empties it.
func (s *Server) restore(data []byte) error {
	file, err := parseState(data)
	if err != nil {
		return err
	}
	s.world.Stockouts, s.world.Outages, s.world.Quotas = file.World.Stockouts, file.World.Outages, file.World.Quotas
	s.world.SpotStock = file.World.SpotStock
	for _, c := range s.clouds {
		section := file.Services[c.name]
		if err := c.Load(section); err != nil {
			return fmt.Errorf("its %s section is damaged (%w)", c.name, err)
		}
		c.section, c.used = section, false
		if counter, ok := c.Service.(sim.ChangeCounter); ok {
			c.changes = counter.Changes()
		}
	}
	if s.disk != nil {
		s.disk.world, err = json.Marshal(file.World)
	}
	return err
}

func parseState(data []byte) (stateFile, error) {
	var file stateFile
	if data == nil {
		return file, nil
	}
	// Unmarshal continues past a field of the wrong type, so the version is decoded even if a newer format has changed the other fields.
	err := json.Unmarshal(data, &file)
	switch {
	case file.FormatVersion > formatVersion:
		return file, fmt.Errorf("a newer drover wrote it (format version %d; this one reads %d)", file.FormatVersion, formatVersion)
	case err != nil:
		return file, fmt.Errorf("it is damaged (%w)", err)
	case file.FormatVersion < 1:
		return file, errors.New("it is damaged (no formatVersion)")
	}
	return file, nil
}

func (s *Server) saveIfChanged() error {
	began := time.Now()
	world, err := json.Marshal(worldState{Stockouts: s.world.Stockouts, Outages: s.world.Outages, SpotStock: s.world.SpotStock, Quotas: s.world.Quotas})
	if err != nil {
		return err
	}
	changed := !bytes.Equal(world, s.disk.world)
	s.disk.world = world
	for _, c := range s.clouds {
		moved, err := c.refreshSection()
		if err != nil {
			return err
		}
		changed = changed || moved
	}
	if !changed {
		return nil
	}
	err = s.disk.write(s.encodeState())
	s.disk.lease.saveTime = time.Since(began)
	return err
}

// refreshSection brings c.section up to date and reports whether it changed.
func (c *cloud) refreshSection() (bool, error) {
	if !c.used {
		return false, nil
	}
	c.used = false
	if counter, ok := c.Service.(sim.ChangeCounter); ok {
		if counter.Changes() == c.changes {
			return false, nil
		}
		c.changes = counter.Changes()
	}
	section, err := c.Save()
	if err != nil {
		return false, err
	}
	changed := !bytes.Equal(section, c.section)
	c.section = section
	return changed, nil
}

// encodeState joins the sections by hand, because json.Marshal would parse
// megabytes that are already JSON.
func (s *Server) encodeState() []byte {
	out := fmt.Appendf(nil, "{\"formatVersion\": %d, \"revision\": %q,\n\"world\": %s,\n\"services\": {", formatVersion, uuid.NewString(), s.disk.world)
	separator := ""
	for _, c := range s.clouds {
		if c.section != nil {
			out = append(fmt.Appendf(out, "%s\n%q: ", separator, c.name), c.section...)
			separator = ","
		}
	}
	return append(out, "\n}}\n"...)
}
