package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// planScript returns the commands with which an example workflow plans.
func planScript(t *testing.T, forge string) string {
	var workflow struct {
		Jobs struct {
			Plan struct{ Steps []struct{ Name, Run string } }
		}
		Plan struct{ Script []string }
	}
	sandbox.Must(t, yaml.Unmarshal([]byte(read(t, "examples/ci/"+forge+".yaml")), &workflow))
	for _, step := range workflow.Jobs.Plan.Steps {
		if step.Name == "Plan" {
			return step.Run
		}
	}
	return strings.Join(workflow.Plan.Script, "\n")
}

// main gets one commit before the pull request's merge commit is made, and one after. Neither is part of the change.
func TestTheWorkflowsPlanOnlyTheirOwnChange(t *testing.T) {
	t.Parallel()
	repo := sandbox.NewRepo(t)
	commit := func(name string) string {
		policy := strings.Replace(sandbox.Policies("kinds: Node", "labels: {"+name+": v}"), "p0", name, 1)
		return repo.Commit(map[string]string{"clusters/prod/" + name + ".yaml": policy})
	}
	forked := commit("first")
	repo.Git("checkout", "-b", "change")
	head := commit("mine")
	repo.Git("checkout", "main")
	target := commit("earlier")
	repo.Git("checkout", "--detach")
	repo.Git("merge", "--no-ff", "--no-edit", "change")
	merge := repo.Git("rev-parse", "HEAD")
	repo.Git("checkout", "main")
	repo.Git("update-ref", "refs/remotes/origin/main", commit("later"))
	temp := sandbox.WriteFiles(t, t.TempDir(), map[string]string{"dump.yaml": "{apiVersion: v1, kind: Node, metadata: {name: n1}}", "config": ""})

	const withoutAForge = `metadrift() { command metadrift "$@" --comment=false --objects "$RUNNER_TEMP/dump.yaml"; }` + "\n"
	for _, c := range []struct{ forge, checkout, variable string }{
		{"github", merge, "GITHUB_BASE_REF=main"},
		{"gitea", head, "GITHUB_BASE_REF=main"},
		{"gitlab", head, "CI_MERGE_REQUEST_TARGET_BRANCH_SHA="},
		{"gitlab", merge, "CI_MERGE_REQUEST_TARGET_BRANCH_SHA=" + target},
	} {
		repo.Git("checkout", "--detach", c.checkout)
		job := exec.Command("sh", "-ec", withoutAForge+planScript(t, c.forge))
		job.Dir = repo.Dir
		job.Env = append(os.Environ(), c.variable, "CLUSTER=prod", "RUNNER_TEMP="+temp, "READ_ONLY=",
			"CI_MERGE_REQUEST_DIFF_BASE_SHA="+forked, "KUBECONFIG_VARIABLE=KUBECONFIG_PROD", "KUBECONFIG_PROD="+temp+"/config")
		if out := exits(t, 0, job); !strings.Contains(out, "mine (added)") || strings.Contains(out, "earlier") || strings.Contains(out, "later") {
			t.Errorf("%s, with %s:\n%s", c.forge, c.variable, out)
		}
	}
}
