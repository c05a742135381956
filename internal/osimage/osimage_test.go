package osimage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/drover-project/drover/internal/fleet"
)

func TestAnImagesNameTellsItsSystem(t *testing.T) {
	for image, want := range map[string]*OS{
		"ssm:/aws/service/bottlerocket/aws-k8s-1.34/x86_64/latest/image_id":         Bottlerocket,
		"ssm:/aws/service/ami-windows-latest/Windows_Server-2022-English-Core-Base": Windows,
		"ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64": AmazonLinux,
		"projects/windows-cloud/global/images/family/windows-2022":                  Windows,
		"projects/windows-and-doors/global/images/family/debian-12":                 Linux,
		"projects/cos-cloud/global/images/family/cos-stable":                        Linux,
		"darwin-2024":           Unknown,
		"ami-0123456789abcdef0": Unknown,
	} {
		g := &fleet.Group{}
		if g.Image = image; Declared(g) != want {
			t.Errorf("%s is %s, not %s", image, want.Name, Declared(g).Name)
		}
	}
}

func TestPlaceholdersMakeValidTOML(t *testing.T) {
	labels := fleet.Labels{"drover/group": "web", "example.com/tier": "1"}
	taints := []fleet.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}, {Key: "gpu", Value: "yes", Effect: "NoExecute"}}
	const tables = "[settings.kubernetes.node-labels]\n  {{drover.labels}}\n[settings.kubernetes.node-taints]\n{{drover.taints}} # ours\n"
	for _, data := range []string{
		tables, strings.ReplaceAll(tables, "\n", "\r\n"), "[settings.kubernetes]\nnode-labels = {{drover.labels}}\nnode-taints = {{drover.taints}}",
	} {
		var got struct {
			Settings struct {
				Kubernetes struct {
					Labels fleet.Labels        `toml:"node-labels"`
					Taints map[string][]string `toml:"node-taints"`
				}
			}
		}
		err := toml.Unmarshal([]byte(Bottlerocket.Fill(data, "web", labels, taints)), &got)
		if k := got.Settings.Kubernetes; err != nil || k.Labels.String() != labels.String() || fmt.Sprint(k.Taints) != "map[gpu:[yes:NoSchedule yes:NoExecute]]" {
			t.Errorf("%q: %v, %v", data, got, err)
		}
	}
}

func TestBootDataForAnotherSystemIsRefused(t *testing.T) {
	forEach := map[*OS]string{Linux: "#!/bin/sh\necho hunter2", Bottlerocket: "[settings.kubernetes]\nname = 'hunter2'", Windows: "<powershell>hunter2</powershell>"}
	for system := range forEach {
		for writtenFor, data := range forEach {
			err := system.CheckBootData(data, fleet.AWS)
			if (err == nil) != (system == writtenFor) || strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Errorf("data for %s on %s: %v", writtenFor.Name, system.Name, err)
			}
			if err := Unknown.CheckBootData(data, fleet.AWS); err != nil {
				t.Errorf("data for %s on an unknown system: %v", writtenFor.Name, err)
			}
		}
	}
}
