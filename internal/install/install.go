// Package install writes the manifests that run metadrift in a cluster.
package install

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/state"
)

// Mode is what is installed.
type Mode string

// The modes.
const (
	Daemon   Mode = "daemon"
	CronJob  Mode = "cronjob"
	ReadOnly Mode = "read-only" // only an account and its role
)

const (
	// DefaultNamespace is the only one that the manifests create, so that deleting them never deletes another.
	DefaultNamespace = "metadrift"
	// GitDir is where the Git secret is mounted.
	GitDir = "/etc/metadrift/git"

	policyDir = "/etc/metadrift/policies"
	// maxEmbeddedBytes leaves room for kubectl apply's copy, which has to fit in an annotation.
	maxEmbeddedBytes = 200 << 10
)

// Options describe an install.
type Options struct {
	Mode     Mode
	Revision *reconcile.Revision
	Catalog  *cluster.Catalog
	AlsoScan []string
	Manager  string

	Namespace string // where it runs
	Tenant    string // the one namespace that it may touch, or ""
	Image     string
	// URL is the repository to pull. Without one, the policies go into a ConfigMap.
	URL       string
	GitSecret string
	GitKeys   []string // that the secret must have
	Args      []string
	// Schedule and TimeZone are the CronJob's.
	Schedule, TimeZone string
}

type installer struct {
	Options
	Name, StateName, Policies string
	Rules                     []rbacv1.PolicyRule

	warnings, guessed []string
}

func (in *installer) warn(format string, args ...any) {
	in.warnings = append(in.warnings, fmt.Sprintf(format, args...))
}

//go:embed manifests.yaml.tmpl
var manifests string

// Every value goes in as JSON, which is YAML that no text can break out of.
var manifestsTemplate = template.Must(template.New("").Funcs(template.FuncMap{"json": func(v any) (string, error) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return strings.TrimSpace(b.String()), err
}}).Parse(manifests))

// Render returns the manifests, and what the user should know before applying them.
func Render(opts Options) (yaml []byte, warnings []string, err error) {
	in := &installer{Options: opts, Name: state.InstallName(opts.Manager), StateName: state.Name(opts.Manager)}
	in.Namespace, in.GitSecret = cmp.Or(in.Namespace, in.Tenant, DefaultNamespace), cmp.Or(in.GitSecret, in.Name+"-git")
	if in.Rules, err = in.rules(); err != nil {
		return nil, nil, err
	}
	if in.Mode == ReadOnly {
		in.Name += "-read-only"
	} else if err := in.command(); err != nil {
		return nil, nil, err
	}
	if slices.Sort(in.guessed); len(in.guessed) > 0 {
		in.warn("no cluster was found to serve them, so these resource names are guessed: %s", hint.List(slices.Compact(in.guessed), "and"))
	}
	var out bytes.Buffer
	err = manifestsTemplate.Execute(&out, in)
	slices.Sort(in.warnings)
	return out.Bytes(), slices.Compact(in.warnings), err
}

func (in *installer) command() error {
	args := []string{"sync", cmp.Or(in.URL, policyDir)}
	if in.Mode == Daemon {
		args = []string{"run", args[1], "--leader-elect", "--listen=:8080", "--state-namespace=" + in.Namespace}
	}
	in.Args = append(args, in.Args...)
	for i, arg := range in.Args {
		in.Args[i] = strings.ReplaceAll(arg, "$", "$$") // The kubelet expands $(NAME).
	}
	if len(in.GitKeys) > 0 {
		create := fmt.Sprintf("kubectl -n %s create secret generic %s", in.Namespace, in.GitSecret)
		for _, key := range in.GitKeys {
			create += " --from-file=" + key + "=FILE"
		}
		in.warn("credentials are never printed; after applying, run: %s", create)
	}
	if in.URL != "" {
		return nil
	}
	rendered, err := in.Revision.Set.YAML()
	if len(rendered) > maxEmbeddedBytes {
		return errors.New("the policies are too large for a ConfigMap; push them to Git, and give its URL as the source")
	}
	in.Policies = string(rendered)
	in.warn("the source is local, so the policies are copied into a ConfigMap; give a Git URL as the source to have merges take effect by themselves")
	return err
}

// CronSchedule turns a schedule into one that a CronJob takes, which has no notion of an interval.
func CronSchedule(spec string) (string, error) {
	text, isInterval := strings.CutPrefix(spec, "@every ")
	every, _ := time.ParseDuration(text) // The schedule has been parsed before.
	switch {
	case !isInterval:
		return spec, nil
	case every%time.Minute == 0 && every < time.Hour && time.Hour%every == 0:
		return fmt.Sprintf("*/%d * * * *", every/time.Minute), nil
	case every%time.Hour == 0 && 24*time.Hour%every == 0:
		return fmt.Sprintf("0 */%d * * *", every/time.Hour), nil
	}
	return "", fmt.Errorf(`--schedule %q does not divide an hour or a day, so a CronJob cannot keep it; write cron fields such as "*/10 * * * *"`, spec)
}
