package compute

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

const maxNICs = 10

var (
	vCPUPattern       = regexp.MustCompile(`(?:standard|highmem|highcpu|custom)-([0-9]+)`)
	sharedCorePattern = regexp.MustCompile(`-(micro|small|medium)$`)
)

func (s *Service) completeNICs(r ref, p *instanceProperties) error {
	const field = propertiesField + "networkInterfaces"
	nics := p.NetworkInterfaces
	if len(nics) == 0 {
		return invalid(field, "", "At least one network interface is required.")
	}
	if limit := nicLimit(p.MachineType); len(nics) > limit {
		return invalid(field, len(nics), fmt.Sprintf("Machine type %s allows at most %d network interfaces.", p.MachineType, limit))
	}
	for i := range nics {
		nic := &nics[i]
		nic.Kind, nic.Name = "compute#networkInterface", "nic"+strconv.Itoa(i)
		if err := s.completeNIC(r, fmt.Sprintf("%s[%d].", field, i), nic); err != nil {
			return err
		}
		for _, earlier := range nics[:i] {
			switch {
			case nic.NetworkAttachment != "":
			case nic.attachment() == earlier.attachment():
				return invalid(field, nic.attachment(), "Subnetworks must be distinct for NICs attached to a VM.")
			case nic.Network == earlier.Network && nic.Network != nics[0].Network:
				return invalid(field, nic.Network, "NICs can share a network only if nic0 is in it.")
			}
		}
	}
	return nil
}

// attachment returns the most specific thing that the interface connects to: a network attachment, a subnet or a network.
func (n networkInterface) attachment() string {
	return cmp.Or(n.NetworkAttachment, n.Subnetwork, n.Network)
}

func (s *Service) completeNIC(r ref, field string, nic *networkInterface) error {
	if len(nic.AccessConfigs) > 1 {
		return invalid(field+"accessConfigs", len(nic.AccessConfigs), "At most one access config is supported.")
	}
	for i := range nic.AccessConfigs {
		c := &nic.AccessConfigs[i]
		c.Kind, c.Type = "compute#accessConfig", cmp.Or(c.Type, "ONE_TO_ONE_NAT")
		c.Name, c.NetworkTier = cmp.Or(c.Name, "external-nat"), cmp.Or(c.NetworkTier, "PREMIUM")
	}
	if nic.NetworkAttachment != "" {
		return nil
	}
	network := ref{project: r.project, scope: scopeGlobal, kind: kindNetwork, name: "default"}
	if nic.Subnetwork != "" {
		subnet, err := r.resolve(field+"subnetwork", nic.Subnetwork, kindSubnet)
		if err != nil {
			return err
		}
		if !subnet.isRegional() || (r.isRegional() && subnet.scope != r.scope) {
			return invalid(field+"subnetwork", nic.Subnetwork, "The subnetwork must be in the template's region.")
		}
		nic.Subnetwork, network = subnet.link(), s.networkOf(subnet)
	}
	if nic.Network != "" {
		var err error
		if network, err = r.resolve(field+"network", nic.Network, kindNetwork); err != nil {
			return err
		}
	}
	nic.Network = network.link()
	return nil
}

// nicLimit returns how many network interfaces a machine type allows, based on the vCPU count in its name. A type whose
// name has no such count, such as an accelerator type, gets the highest limit.
func nicLimit(machineType string) int {
	if sharedCorePattern.MatchString(machineType) {
		return 2
	}
	if match := vCPUPattern.FindStringSubmatch(machineType); match != nil {
		if vCPUs, err := strconv.Atoi(match[1]); err == nil {
			return min(max(vCPUs, 2), maxNICs)
		}
	}
	return maxNICs
}
