package demo

import (
	"context"
	"os/exec"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

func helmUpgrade(c *scene) {
	_, noHelm := exec.LookPath("helm")
	if _, noConda := exec.LookPath("micromamba"); noHelm != nil && noConda != nil {
		c.say("This one needs helm on PATH, or micromamba to fetch it, so it is left out.")
		return
	}
	helm, err := sandbox.Helm.Path(context.Background(), c.Out)
	sandbox.Must(c.t, err)
	c.Create("{apiVersion: v1, kind: Namespace, metadata: {name: charts}}")
	release := c.HelmRelease("charts")
	release.Upgrade(helm, "")
	c.say("Helm has installed a ConfigMap, and a policy gives it a default team.")
	flags := c.branch("charts", `apiVersion: metadrift.dev/v1
kind: MetadataPolicy
metadata: {name: default-team}
spec:
  target: {kinds: [ConfigMap], namespaces: [charts], names: [shop]}
  labels: {team: unknown}
  mode: fill
`)
	c.metadrift(0, append([]string{"sync"}, flags...)...)
	c.say("Then the chart sets the team itself. An ordinary claim on that label would make Helm 4 fail with a conflict.\n\n$ helm upgrade shop ./shop")
	release.Upgrade(helm, "labels: {team: payments}")
	c.verify("the upgrade went through, and the chart has its way", c.Get(release.Ref).GetLabels()["team"] == "payments")
	c.metadrift(0, append([]string{"diff"}, flags...)...)
}
