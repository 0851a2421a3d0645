package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
	"sigs.k8s.io/yaml/kyaml"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// layout is a way to write a list of Pods to a file.
type layout struct {
	name                string
	head, between, tail string
	item                func(pod *corev1.Pod) ([]byte, error)
}

func yamlItem(pod *corev1.Pod) ([]byte, error) { return yaml.Marshal([]*corev1.Pod{pod}) }
func jsonItem(pod *corev1.Pod) ([]byte, error) { return json.Marshal(pod) }

func withoutKind(item func(*corev1.Pod) ([]byte, error)) func(*corev1.Pod) ([]byte, error) {
	return func(pod *corev1.Pod) ([]byte, error) {
		pod.TypeMeta = metav1.TypeMeta{}
		return item(pod)
	}
}

var (
	kubectlYAML = layout{"YAML", "apiVersion: v1\nitems:\n", "", "kind: List\n", yamlItem}
	oneLineJSON = layout{"JSON on one line", `{"apiVersion":"v1","items":[`, ",", `],"kind":"List"}`, jsonItem}

	otherLayouts = []layout{
		{"a PodList in JSON", `{"kind":"PodList","apiVersion":"v1","items":[`, ",", "]}", withoutKind(jsonItem)},
		{"a PodList in YAML", "apiVersion: v1\nitems:\n", "", "kind: PodList\n", withoutKind(yamlItem)},
		{"JSON lines", "", "\n", "\n", jsonItem},
		{"a YAML sequence", "", "", "", yamlItem},
		{"KYAML", "{\n  apiVersion: \"v1\",\n  items: [", ", ", "],\n  kind: \"List\",\n}\n", func(pod *corev1.Pod) ([]byte, error) {
			return (&kyaml.Encoder{}).Marshal(pod)
		}},
		{"YAML with an anchor", "apiVersion: &version v1\nitems:\n", "", "kind: List\n", func(pod *corev1.Pod) ([]byte, error) {
			item, err := yamlItem(pod)
			return bytes.Replace(item, []byte("apiVersion: v1"), []byte("apiVersion: *version"), 1), err
		}},
	}
)

// writeDump returns the file, and its size in MiB.
func (b *bench) writeDump(l layout, template *corev1.Pod, pods int) (path string, size float64) {
	file, err := os.Create(filepath.Join(sandbox.TempDir(b.t), "dump"))
	sandbox.Must(b.t, err)
	out, before := bufio.NewWriter(file), l.head
	for i := range pods {
		item, err := l.item(podLike(template, i, name(0)))
		sandbox.Must(b.t, err)
		fmt.Fprintf(out, "%s%s", before, item)
		before = l.between
	}
	fmt.Fprint(out, l.tail)
	sandbox.Must(b.t, out.Flush())
	info, err := file.Stat()
	sandbox.Must(b.t, err)
	sandbox.Must(b.t, file.Close())
	return file.Name(), float64(info.Size()) / (1 << 20)
}

// dump compares Pods in a file, with their managedFields. It needs python3.
func (b *bench) dump() {
	fmt.Println("\nA dump of Pods")
	b.fillPods("dumped", 1, 1)
	list, err := b.Client.CoreV1().Pods("dumped").List(b.ctx, metav1.ListOptions{})
	sandbox.Must(b.t, err)
	template := &list.Items[0]
	template.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	source := b.source(sandbox.Policies("kinds: Pod, when: \"object.status.phase == 'Running'\"", "require: {labels: pod-template-hash}"))
	diff := func(file string) func() result {
		return func() result { return b.process(b.program, "diff", source, "--objects", file) }
	}
	title := func(l layout, size float64) string { return fmt.Sprintf("%.0f MiB of %s", size, l.name) }
	pods := b.objects * 10_724 / 10_000 // 98 MiB of YAML

	file, size := b.writeDump(kubectlYAML, template, pods)
	tenth, _ := b.writeDump(kubectlYAML, template, pods/10)
	r := b.besideBaseline(title(kubectlYAML, size), pods, diff(file), diff(tenth))
	row("a tenth of it", pods/10, r[1])
	atMost("MiB", r[0].peakMiB, 128)
	atMost("ten times the Pods, in times the CPU time", r[0].cpu/r[1].cpu, 10)

	file, size = b.writeDump(oneLineJSON, template, pods)
	r = b.besideBaseline(title(oneLineJSON, size), pods, diff(file), func() result {
		load := exec.Command("python3", "-c", "import json, sys; json.load(open(sys.argv[1]))", file)
		return b.toItsEnd(func() *sandbox.Process { return b.startCommand(load, nil) })
	})
	row("Python's json.load", pods, r[1])
	atMost("in times Python's CPU time", r[0].cpu/r[1].cpu, 2)
	atMost("in times its memory", r[0].peakMiB/r[1].peakMiB, 0.5)

	for _, l := range otherLayouts {
		file, size := b.writeDump(l, template, pods/2)
		r := diff(file)()
		row(title(l, size), pods/2, r)
		atMost("memory, in times its size", r.peakMiB/size, 25)
	}
}
