package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// WriteManifests prints a stream of YAML documents as it is, or for "json" as one List.
func WriteManifests(w io.Writer, documents []byte, format string) error {
	if format != "json" {
		_, err := Escaping(w).Write(documents)
		return err
	}
	list := struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}{"v1", "List", []json.RawMessage{}}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(documents)); ; {
		var item json.RawMessage
		if err := decoder.Decode(&item); errors.Is(err, io.EOF) {
			return WriteJSON(w, list)
		} else if err != nil {
			return err
		}
		list.Items = append(list.Items, item)
	}
}
