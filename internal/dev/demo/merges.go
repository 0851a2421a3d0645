package demo

import (
	"context"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// branch commits a folder of its own on a new branch, and returns the flags that choose it.
func (c *scene) branch(name, policies string) []string {
	c.repo.Git("checkout", "-b", name)
	c.repo.Commit(map[string]string{name + "/policies.yaml": policies})
	c.repo.Git("checkout", "main")
	return []string{"--ref", name, "--path", name}
}

func runaway(c *scene) {
	pods := c.Client.CoreV1().Pods("default")
	count := func(selector string) int {
		list, err := pods.List(context.Background(), metav1.ListOptions{LabelSelector: selector})
		sandbox.Must(c.t, err)
		return len(list.Items)
	}
	c.t.Cleanup(func() {
		sandbox.Must(c.t, pods.DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	c.RunControllers(c.Out, "replicaset")
	c.create("runaway")
	sandbox.Eventually(c.t, "the ReplicaSet has its Pods", func() bool { return count("") == 3 })
	c.say("A merge enforces app: storefront on all Pods. Their ReplicaSet selects on app: web, and its real controller\n" +
		"is running. It would let each Pod go and make another, which would be relabelled in its turn, without end.")
	flags := c.branch("storefront", `apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata: {name: storefront}
spec:
  target: {kinds: [Pod], namespaces: [default]}
  labels: {app: storefront, team: payments}
  mode: enforce
`)
	out := c.metadrift(1, append([]string{"sync"}, flags...)...)
	c.verify("that one label was blocked, with the line that would allow it", strings.Contains(out, `allowImpact: ["ReplicaSet/default/web"]`))
	c.verify("there are still 3 Pods, and they have the other label", count("") == 3 && count("app=web,team=payments") == 3)
}

func badMergeUndone(c *scene) {
	const account = "ServiceAccount/default/deployer"
	c.create("bad-merge")
	before := c.Get(account)
	const policy = `apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata: {name: accounts}
spec:
  target: {kinds: [ServiceAccount], namespaces: [default], names: [deployer]}
  require: {labels: [cost-center]}
`
	c.say("A merge gives a ServiceAccount the wrong IAM role, and removes a label that billing needs.")
	flags := c.branch("accounts", policy+`  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/admin"}
  remove: {labels: [billing-code]}
  mode: enforce
`)
	c.metadrift(0, append([]string{"sync"}, flags...)...)
	c.repo.Git("checkout", "accounts")
	bad := c.repo.Git("rev-parse", "--short", "HEAD")
	c.repo.Commit(map[string]string{"accounts/policies.yaml": policy})
	c.repo.Git("checkout", "main")
	c.say("The merge is reverted, but Git never had the old values. The ledger has them.")
	c.metadrift(0, append([]string{"history"}, flags...)...)
	c.metadrift(0, append([]string{"undo", bad}, flags...)...)
	c.verify("undo put the earlier role back", maps.Equal(c.Get(account).GetAnnotations(), before.GetAnnotations()))
	c.verify("undo brought the removed label back", c.hasLabels(account, before.GetLabels()))
}
