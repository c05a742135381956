package gce

import (
	"context"
	"path"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/drover-project/drover/internal/cloud"
	"github.com/drover-project/drover/internal/cloud/google"
	"github.com/drover-project/drover/internal/ptr"
)

func (w *watcher) NodeOf(ctx context.Context, u *cloud.Unit) (*cloud.Node, error) {
	r := recordOf(u)
	if r.template == nil || len(u.Zones) == 0 {
		return nil, missingTemplateError(u)
	}
	properties, types := ptr.Deref(r.template.Properties), settingsOf(r.mig).machineTypes
	if len(types) == 0 {
		types = []string{properties.MachineType}
	}
	node := &cloud.Node{MachineType: path.Base(types[0])}
	for _, name := range types {
		hardware, err := w.hardware.Get(path.Base(name), func() (cloud.Hardware, error) { return w.readHardware(ctx, path.Base(name), u.Zones) })
		if err != nil {
			return nil, err
		}
		node.Hardware = node.Least(hardware)
	}
	attached := 0
	for _, accelerator := range properties.GuestAccelerators {
		attached += int(accelerator.AcceleratorCount)
	}
	// A template may repeat the GPUs that its machine type comes with.
	node.GPUs = max(node.GPUs, attached)
	if threads := ptr.Deref(properties.AdvancedMachineFeatures).ThreadsPerCore; threads == 1 && !node.ARM {
		node.CPUs = max(node.CPUs/2, 1)
	}
	if i := slices.IndexFunc(properties.Disks, func(d *compute.AttachedDisk) bool { return d.Boot }); i >= 0 {
		node.DiskGB = int(ptr.Deref(properties.Disks[i].InitializeParams).DiskSizeGb)
	}
	for _, item := range ptr.Deref(properties.Metadata).Items {
		if item.Key == kubeEnv {
			readKubeEnv(node, ptr.Deref(item.Value))
		}
	}
	return node, nil
}

// readHardware asks zone after zone, since a regional MIG may have some that lack the type.
func (w *watcher) readHardware(ctx context.Context, name string, zones []string) (hardware cloud.Hardware, err error) {
	var found *compute.MachineType
	for _, zone := range zones {
		found, err = google.Read(ctx, w.options.Pace, "get machine type "+name, google.Sender(w.api.MachineTypes.Get(w.project, zone, name)))
		if cloud.KindOf(err) != cloud.NotFound {
			break
		}
	}
	if err != nil {
		return hardware, err
	}
	hardware = cloud.Hardware{CPUs: int(found.GuestCpus), MemoryMiB: int(found.MemoryMb), ARM: found.Architecture == "ARM64"}
	for _, accelerator := range found.Accelerators {
		hardware.GPUs += int(accelerator.GuestAcceleratorCount)
	}
	return hardware, nil
}
