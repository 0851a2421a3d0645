// Package install writes the manifests that run metadrift in a cluster, applies them, and deletes them again.
package install

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	template "github.com/DataDog/datadog-agent/pkg/template/text"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/home"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/revision"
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

// ChooseMode returns the mode that --cronjob and --read-only ask for.
func ChooseMode(cronJob, readOnly bool) (Mode, error) {
	switch {
	case cronJob && readOnly:
		return "", errors.New("--cronjob and --read-only are different installs; pass one of them")
	case cronJob:
		return CronJob, nil
	case readOnly:
		return ReadOnly, nil
	}
	return Daemon, nil
}

const (
	// maxEmbeddedBytes leaves room for kubectl apply's copy, which has to fit in an annotation.
	maxEmbeddedBytes = 200 << 10
	readOnlySuffix   = "-read-only"
)

// Options describe an install.
type Options struct {
	Mode Mode
	// Member is the cluster that it is for, with the source. If its scope is one namespace, the install is a tenant's.
	Member *fleet.Member
	// Flags go to the container, beside those that follow from Member's source and scope.
	Flags []Flag
	// Offline keeps from asking the cluster for its kinds.
	Offline bool

	Namespace  string // where it runs
	Image      string
	ImageGiven bool // and is not only the default
	GitSecret  string
	// Schedule and TimeZone are the CronJob's.
	Schedule, TimeZone string
	Workload
	// OmitNamespace leaves the Namespace out, even where it would be printed.
	OmitNamespace bool
}

// installer's exported fields are for the template.
type installer struct {
	Options
	Name, StateName string
	Tenant          string // the one namespace that it may touch, or ""
	Rules           []rbacv1.PolicyRule
	Args            []string
	// WithNamespace says that the manifests have the Namespace, and WithState that they have the state, only to mark it as kept.
	WithNamespace, WithState bool
	// LedgerNames and LedgerVerbs are for a rule in its own namespace.
	LedgerNames, LedgerVerbs []string

	URL      string   // the repository to pull
	Secret   string   // GitSecret, or its default
	GitKeys  []string // that the secret must have
	Policies string   // for a ConfigMap, if there is no URL

	revision          *revision.Revision
	catalog           *cluster.Catalog
	client            *cluster.Client // nil if there is no cluster to ask
	others            []home.Home     // where else the field manager has a state or a ledger
	warnings, guessed []string
	otherArgs         []string // those that the chart has no value for
}

func (in *installer) warn(format string, args ...any) {
	in.warnings = append(in.warnings, fmt.Sprintf(format, args...))
}

//go:embed manifests.yaml.tmpl
var manifests string

// Every value goes in as JSON, which is YAML that no text can break out of.
var manifestsTemplate = template.Must(template.New("").Funcs(template.FuncMap{"tolerations": Workload.allTolerations, "json": func(v any) (string, error) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return strings.TrimSpace(b.String()), err
}}).Parse(manifests))

// Install is the manifests of one, and what the user should know before applying them.
type Install struct {
	YAML     []byte
	Warnings []string

	*installer
}

// Render makes the manifests.
func Render(ctx context.Context, opts Options) (_ *Install, err error) {
	if opts.GitSecret != "" && len(validation.IsDNS1123Subdomain(opts.GitSecret)) > 0 {
		return nil, errors.New("--git-secret is not a Secret's name; use lowercase letters, digits, '-' and '.'")
	}
	m := opts.Member
	in := &installer{Options: opts, Tenant: m.Scope.Namespace}
	in.Namespace = cmp.Or(opts.Namespace, in.Tenant, state.DefaultNamespace) // The manifests create only that last one.
	if in.URL, err = opts.remoteURL(); err != nil {
		return nil, err
	}
	if in.Mode == CronJob {
		if in.Schedule, err = cronSchedule(in.Schedule); err != nil {
			return nil, err
		}
	}
	if in.revision, err = m.Revision(); err != nil {
		return nil, err
	}
	in.Name = state.InstallName(in.revision.Settings.Manager)
	in.StateName = state.Name(in.revision.Settings.Manager)
	in.Secret = cmp.Or(opts.GitSecret, in.Name+"-git")
	if manager := in.revision.Set.Settings().FieldManager; manager != "" && m.Origin.Flags.FieldManager == "" {
		// The install's names follow from it, and the daemon must find its state while Git is down.
		in.Flags = append(slices.Clip(in.Flags), Flag{Name: "field-manager", Value: manager})
	}
	if in.Mode == CronJob && len(in.revision.Settings.Windows) > 0 {
		in.warn("the settings have windows, and only the daemon goes by them")
	}
	in.LedgerNames = ledger.Names(in.revision.Settings.Manager)
	if in.Mode != ReadOnly {
		in.LedgerVerbs = ledger.Verbs // Also while it is off, so that a merge can turn it on.
	} else if in.revision.Settings.Ledger {
		in.LedgerVerbs = []string{"get"}
	}
	if in.client, in.catalog, err = m.Kinds(ctx, in.Offline); err != nil {
		in.warn("%v", err)
	}
	if in.Rules, err = in.rules(ctx); err != nil {
		return nil, err
	}
	if in.Mode == ReadOnly {
		in.Name += readOnlySuffix
	} else {
		in.arguments()
		if !in.ImageGiven {
			in.warn("the image is %s; build the Dockerfile, push it to your registry, and pass --image", in.Image)
		}
		if err := in.embedPolicies(); err != nil {
			return nil, err
		}
	}
	slices.Sort(in.guessed)
	if len(in.guessed) > 0 {
		in.warn("these resource names are guessed, because no cluster was asked or it does not serve them: %s", hint.List(slices.Compact(in.guessed), "and"))
	}
	if err := in.checkWorkload(); err != nil {
		return nil, err
	}
	in.WithNamespace, in.WithState = in.bringsNamespace(ctx), in.stateIsDeployed(ctx)
	if in.others, err = in.findOtherHomes(ctx); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = manifestsTemplate.Execute(&out, in)
	slices.Sort(in.warnings)
	return &Install{out.Bytes(), slices.Compact(in.warnings), in}, err
}

// keepAnnotation is one of those that stop Flux and Argo CD deleting the Namespace.
const keepAnnotation = "kustomize.toolkit.fluxcd.io/prune"

// bringsNamespace keeps the shared Namespace out of other installs' manifests, where deleting them would delete it. That is
// safe only once it has the annotation: until then, Flux would prune it from manifests that no longer have it.
func (in *installer) bringsNamespace(ctx context.Context) bool {
	switch {
	case in.OmitNamespace || in.Namespace != state.DefaultNamespace || in.Tenant != "":
		return false
	case in.Name == drift.DefaultManager || in.client == nil:
		return true
	}
	live, _ := in.client.Get(ctx, cluster.Query{Kind: in.catalog.Resolve("Namespace").Kind}, in.Namespace) // If it cannot be read, it may not exist.
	return live == nil || live.Annotations[keepAnnotation] == ""
}

// PrintingWarnings adds those that concern manifests which someone else is to apply.
func (i *Install) PrintingWarnings() []string {
	warnings := slices.Clone(i.Warnings)
	if i.WithNamespace && i.Name != drift.DefaultManager {
		warnings = append(warnings, "these manifests have the Namespace metadrift, so kubectl delete -f would delete every install in it; "+
			"use metadrift uninstall, or leave it out with --create-namespace=false")
	}
	if i.Tenant != "" && i.Mode != ReadOnly && !i.managerChosen() {
		warnings = append(warnings, "a tenant's install should have a field manager of its own; "+ownManager(i.Tenant))
	}
	for _, namespace := range i.otherLedgers() {
		warnings = append(warnings, fmt.Sprintf("sync has begun a ledger in namespace %s, which this install would not read; "+
			"metadrift install moves it, or pass --state-namespace %[1]s", namespace))
	}
	return warnings
}

func (in *installer) managerChosen() bool {
	return in.Member.Origin.Flags.FieldManager != "" || in.revision.Set.Settings().FieldManager != ""
}

func ownManager(example string) string {
	return "pass another --field-manager, such as " + example + ", or set fieldManager in this source's settings"
}

func (in *installer) embedPolicies() error {
	if in.URL != "" {
		return nil
	}
	rendered, err := in.revision.Set.YAML()
	if len(rendered) > maxEmbeddedBytes {
		return errors.New("the policies are too large for a ConfigMap; push them to Git, and give its URL as the source")
	}
	in.Policies = string(rendered)
	in.warn("the source is local, so the policies are copied into a ConfigMap; " +
		"give a URL that the cluster can pull from to have merges take effect by themselves")
	return err
}

// cronSchedule turns a schedule into one that a CronJob takes, which has no notion of an interval.
func cronSchedule(spec string) (string, error) {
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
	return "", fmt.Errorf(`--schedule %q does not divide an hour or a day, so a CronJob cannot keep it; `+
		`write cron fields such as "*/10 * * * *"`, spec)
}
