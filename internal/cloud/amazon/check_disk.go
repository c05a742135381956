package amazon

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/fleet"
	"github.com/drover-project/drover/internal/layout"
	"github.com/drover-project/drover/internal/suggest"
)

// volumeRules are the limits of one type of boot volume. A zero range means that the type does not take the setting.
type volumeRules struct {
	sizeGB, iops, throughput fleet.Size
	iopsPerGB                int
}

var volumeTypes = map[string]volumeRules{
	"gp3":      {sizeGB: fleet.Size{Min: 1, Max: 65536}, iops: fleet.Size{Min: 3000, Max: 80000}, throughput: fleet.Size{Min: 125, Max: 2000}, iopsPerGB: 500},
	"gp2":      {sizeGB: fleet.Size{Min: 1, Max: 16384}},
	"io1":      {sizeGB: fleet.Size{Min: 4, Max: 16384}, iops: fleet.Size{Min: 100, Max: 64000}, iopsPerGB: 50},
	"io2":      {sizeGB: fleet.Size{Min: 4, Max: 65536}, iops: fleet.Size{Min: 100, Max: 256000}, iopsPerGB: 1000},
	"standard": {sizeGB: fleet.Size{Min: 1, Max: 1024}},
}

func checkDisk(u *layout.Unit, r *fleet.Report) {
	disk, at := u.Group.Disk, u.Group.Source.At("disk")
	if u.Adopted && disk.Type == "" {
		return // the limits depend on the volume type, which only the cloud knows
	}
	kind := cmp.Or(disk.Type, defaultVolumeType)
	rules, known := volumeTypes[kind]
	if !known {
		r.Errorf(at.At("type"), "%q is not a type of boot volume; there are %s", suggest.Clip(kind), Join(slices.Sorted(maps.Keys(volumeTypes))))
		return
	}
	within := func(key string, value int, limits fleet.Size) bool {
		if value != 0 && limits.Max == 0 {
			r.Errorf(at.At(key), "a %s volume takes no disk.%s", kind, key)
		} else if value != 0 && limits.Clamp(value) != value {
			r.Errorf(at.At(key), "disk.%s of a %s volume is %d to %d", key, kind, limits.Min, limits.Max)
		}
		return value != 0 && limits.Clamp(value) == value
	}
	sized, provisioned := within("sizeGB", disk.SizeGB, rules.sizeGB), within("iops", disk.IOPS, rules.iops)
	if most := max(disk.SizeGB*rules.iopsPerGB, rules.iops.Min); sized && provisioned && disk.IOPS > most {
		r.Errorf(at.At("iops"), "a %s volume of %d GB takes at most %d IOPS", kind, disk.SizeGB, most)
	}
	const iopsPerMiB = 4
	if most := max(disk.IOPS, rules.iops.Min) / iopsPerMiB; within("throughput", disk.Throughput, rules.throughput) && disk.Throughput > most {
		r.Errorf(at.At("throughput"), "a throughput of %d needs disk.iops of at least %d", disk.Throughput, disk.Throughput*iopsPerMiB)
	}
	if strings.HasPrefix(kind, "io") && disk.IOPS == 0 && !u.Adopted {
		r.Errorf(at.At("type"), "an %s volume needs disk.iops", kind)
	}
}
