package apply_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

func ExampleWriter_Write() {
	ctx := context.Background()
	config := server.Config
	client := server.Client // your cluster's
	live, err := client.CoreV1().Namespaces().Get(ctx, "kube-public", metav1.GetOptions{})
	if err != nil {
		log.Fatal(err)
	}
	writer, err := apply.New(config, apply.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// A change usually comes from drift.Evaluate.
	change := drift.Change{
		Object: &policies.Object{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: live.ObjectMeta},
		Set:    map[policies.Key]string{{Field: policies.Labels, Name: "team"}: "platform"},
	}
	request := apply.Request{Resource: corev1.SchemeGroupVersion.WithResource("namespaces"), Change: change, Guard: true}
	fmt.Println(writer.Write(ctx, request).Latest.Labels)

	// The object has moved on since it was read, so the same change is now refused.
	fmt.Println(writer.Write(ctx, request).Errors)
	// Output:
	// map[kubernetes.io/metadata.name:kube-public team:platform]
	// map[label "team":the object changed after it was read]
}
