package aws

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// instanceType holds the properties that the fake derives from a name such as "m6gd.4xlarge".
type instanceType struct {
	name, architecture     string
	vCPUs, memoryMiB, gpus int
	burstable              bool
}

var instanceTypeName = regexp.MustCompile(`^([a-z]+)(?:-m?)?\d{1,2}([a-z0-9-]*)\.(nano|micro|small|medium|large|metal(?:-\d+xl)?|([1-9]\d{0,2})?xlarge)$`)

var (
	memoryMiBPerVCPU = map[string]int{"a": 2048, "c": 2048, "i": 8192, "p": 8192, "r": 8192, "z": 8192, "x": 16384}
	smallMemoryMiB   = map[string]int{"nano": 512, "micro": 1024, "small": 2048, "medium": 4096}
)

func parseInstanceType(name string) (instanceType, bool) {
	match := instanceTypeName.FindStringSubmatch(name)
	if match == nil {
		return instanceType{}, false
	}
	series, options, size := match[1], match[2], match[3]
	t := instanceType{name: name, architecture: "x86_64", vCPUs: 2, burstable: series == "t"}
	if series == "a" || series == "mac" && !strings.HasPrefix(name, "mac1") || strings.HasPrefix(options, "g") || strings.Contains(options, "-gb") {
		t.architecture = "arm64"
	}
	if series == "g" || series == "p" {
		t.gpus = 1
	}
	switch {
	case strings.HasPrefix(size, "metal"):
		t.vCPUs = 96
	case strings.HasSuffix(size, "xlarge"):
		multiple, _ := strconv.Atoi(match[4]) // Plain "xlarge" has none.
		t.vCPUs = 4 * max(multiple, 1)
	case size != "large" && !t.burstable:
		t.vCPUs = 1
	}
	t.memoryMiB = t.vCPUs * cmp.Or(memoryMiBPerVCPU[series], 4096)
	if t.burstable {
		t.memoryMiB = cmp.Or(smallMemoryMiB[size], t.memoryMiB)
	}
	return t, true
}

type describeInstanceTypesInput struct {
	ec2Page
	Names   []string    `query:"InstanceType"`
	Filters []ec2Filter `query:"Filter"`
}

type instanceTypeView struct {
	InstanceType                                     string
	CurrentGeneration, BurstablePerformanceSupported bool
	SupportedUsageClasses                            []string
	ProcessorInfo                                    struct{ SupportedArchitectures []string }
	VCpuInfo                                         struct{ DefaultVCpus int }
	MemoryInfo                                       struct{ SizeInMiB int }
	GpuInfo                                          *gpuInfo
}

type gpuInfo struct{ Gpus []gpuDevice }

type gpuDevice struct {
	Manufacturer string
	Count        int
}

type instanceTypesOutput struct {
	InstanceTypeSet []instanceTypeView
	NextToken       string
}

func (t instanceType) view() instanceTypeView {
	v := instanceTypeView{
		InstanceType: t.name, CurrentGeneration: true, BurstablePerformanceSupported: t.burstable,
		SupportedUsageClasses: []string{"on-demand", "spot"},
	}
	v.ProcessorInfo.SupportedArchitectures = []string{t.architecture}
	v.VCpuInfo.DefaultVCpus = t.vCPUs
	v.MemoryInfo.SizeInMiB = t.memoryMiB
	if t.gpus > 0 {
		v.GpuInfo = &gpuInfo{[]gpuDevice{{"NVIDIA", t.gpus}}}
	}
	return v
}

var instanceTypeFields = filterFields[instanceType]{
	"instance-type":                         func(t instanceType) string { return t.name },
	"vcpu-info.default-vcpus":               func(t instanceType) string { return strconv.Itoa(t.vCPUs) },
	"memory-info.size-in-mib":               func(t instanceType) string { return strconv.Itoa(t.memoryMiB) },
	"processor-info.supported-architecture": func(t instanceType) string { return t.architecture },
}

func (r *region) describeInstanceTypes(in describeInstanceTypesInput) (*instanceTypesOutput, error) {
	if len(in.Names) > 100 {
		return nil, invalidValue("At most 100 instance types may be named.")
	}
	for _, name := range in.Names {
		if _, ok := parseInstanceType(name); !ok {
			return nil, badRequest("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
		}
	}
	names := mentioned(in.Names, in.Filters, "instance-type")
	if len(names) == 0 && len(in.Filters) > 0 {
		names = sortedKeys(realTypes())
	}
	var types []instanceType
	for _, name := range names {
		if t, ok := parseInstanceType(name); ok {
			types = append(types, t)
		}
	}
	types, err := applyFilters(types, in.Filters, instanceTypeFields, nil)
	if err != nil {
		return nil, err
	}
	types, next, err := paginate(r, types, instanceTypeFields["instance-type"], in.page(), pageSizes{5, 100, 100})
	return &instanceTypesOutput{convert(types, instanceType.view), next}, err
}
