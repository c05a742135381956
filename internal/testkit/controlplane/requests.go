package controlplane

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Send makes a request as the administrator. The body of a PATCH is a manifest to apply.
func (c *ControlPlane) Send(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+c.Address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close() //nolint:errcheck // only read
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply, err
}

// Apply is kubectl apply, for kinds whose plural only adds an s.
func (c *ControlPlane) Apply(ctx context.Context, manifests string) error {
	for manifest := range strings.SplitSeq(manifests, "\n---\n") {
		var object struct {
			APIVersion string `yaml:"apiVersion"`
			Kind       string
			Metadata   struct{ Namespace, Name string }
		}
		if err := yaml.Unmarshal([]byte(manifest), &object); err != nil {
			return err
		}
		root := "/apis/" + object.APIVersion
		if object.APIVersion == "v1" {
			root = "/api/v1"
		}
		if object.Metadata.Namespace != "" {
			root += "/namespaces/" + object.Metadata.Namespace
		}
		target := path.Join(root, strings.ToLower(object.Kind)+"s", object.Metadata.Name)
		if _, err := c.Send(ctx, http.MethodPatch, target+"?fieldManager=test&force=true", manifest); err != nil {
			return err
		}
	}
	return nil
}
