package main

import (
	"fmt"
	"io"

	"github.com/fluxcd/pkg/ssa"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func (b *bench) metadata(namespace string) metadata.ResourceInterface {
	c, err := metadata.NewForConfig(b.Config)
	sandbox.Must(b.t, err)
	return c.Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(namespace)
}

// bareApplies is the limit for writing: nothing is read, decided or checked.
func (b *bench) bareApplies(namespace string) result {
	c, value := b.metadata(namespace), b.nextValue()
	options := metav1.PatchOptions{FieldManager: drift.DefaultManager, Force: new(true), FieldValidation: metav1.FieldValidationIgnore}
	return b.timed(func() float64 {
		b.inParallel(b.objects, func(i int) error {
			body := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"labels":{"team":%q}}}`, name(i), value)
			_, err := c.Patch(b.ctx, name(i), types.ApplyPatchType, body, options)
			return err
		})
		return 0
	})
}

// bareList is the limit for reading: one list of metadata, from a process that is already connected.
func (b *bench) bareList() result { return b.bareListOf("main") }

func (b *bench) bareListOf(namespace string) result {
	c := b.metadata(namespace)
	return b.timed(func() float64 {
		_, err := c.List(b.ctx, metav1.ListOptions{})
		sandbox.Must(b.t, err)
		return 0
	})
}

func (b *bench) kubectl(namespace, value string) result {
	program, err := sandbox.Kubectl(b.ctx, io.Discard)
	sandbox.Must(b.t, err)
	return b.process(program, "label", "configmaps", "--all", "--overwrite", "-n", namespace, "team="+value)
}

func (b *bench) applyAll(namespace string, n int, value string) result {
	log.SetLogger(logr.Discard())
	c, err := client.New(b.Config, client.Options{})
	sandbox.Must(b.t, err)
	manager := ssa.NewResourceManager(c, nil, ssa.Owner{Field: "flux"})
	manager.SetConcurrency(4)
	objects := make([]*unstructured.Unstructured, n)
	for i := range objects {
		objects[i] = &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap",
			"metadata": map[string]any{"name": name(i), "namespace": namespace, "labels": map[string]any{"team": value}}}}
	}
	return b.timed(func() float64 {
		_, err := manager.ApplyAll(b.ctx, objects, ssa.DefaultApplyOptions())
		sandbox.Must(b.t, err)
		return 0
	})
}
