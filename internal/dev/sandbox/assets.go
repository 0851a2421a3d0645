package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	condaVersion = "1.34.3"
	// builtVersion must match k8s.io/kubernetes in controlplane/go.mod.
	builtVersion = "1.37.2"
)

// Assets returns a folder that holds etcd and kube-apiserver. It takes the
// first of KUBEBUILDER_ASSETS, the cache, conda-forge and a build from source,
// and says on log what it is doing when that takes time.
func Assets(ctx context.Context, log io.Writer) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if !complete(dir) {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS=%s lacks etcd or kube-apiserver; correct it or unset it", dir)
		}
		return filepath.Abs(dir)
	}
	return cachedAssets(ctx, log)
}

// AssetsOf returns a folder with one version's servers: from source for the newest that we support, and else from conda-forge.
func AssetsOf(ctx context.Context, log io.Writer, version string) (string, error) {
	cache, err := cacheDir()
	dir := filepath.Join(cache, "kubernetes-"+version)
	switch bin := filepath.Join(dir, "bin"); {
	case err != nil, complete(bin):
		return bin, err
	case version == builtVersion:
		fmt.Fprintf(log, "Building etcd and kube-apiserver %s from source into %s (once; about 7 minutes on 2 cores).\n", version, cache)
		return install(dir, func(dir string) error { return build(ctx, log, filepath.Join(dir, "bin")) })
	}
	fmt.Fprintf(log, "Installing etcd and kube-apiserver %s from conda-forge into %s (once).\n", version, cache)
	return install(dir, func(dir string) error {
		return conda(ctx, log, dir, "kubernetes-server="+version, "kubernetes-client="+version, "etcd")
	})
}

func cacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "metadrift"), err
}

func cachedAssets(ctx context.Context, log io.Writer) (string, error) {
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	for _, version := range []string{condaVersion, builtVersion} {
		if bin := filepath.Join(cache, "kubernetes-"+version, "bin"); complete(bin) {
			return bin, nil
		}
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		bin, err := AssetsOf(ctx, log, condaVersion)
		if err == nil {
			return bin, nil
		}
		fmt.Fprintf(log, "That failed: %v\n", err)
	}
	return AssetsOf(ctx, log, builtVersion)
}

// Kubectl returns the path of kubectl.
func Kubectl(ctx context.Context, log io.Writer) (string, error) {
	assets, err := Assets(ctx, log)
	if err != nil {
		return "", err
	}
	return findCommand(ctx, log, assets, "kubectl")
}

// findCommand takes the one beside the API server. KUBEBUILDER_ASSETS may lack it,
// and a build from source makes it only when it is needed.
func findCommand(ctx context.Context, log io.Writer, assets, name string) (string, error) {
	if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
		return path, nil
	}
	own, err := cachedAssets(ctx, log)
	if filepath.Base(filepath.Dir(assets)) == "kubernetes-"+builtVersion {
		own = assets // Its controllers have to be of its own version.
	}
	if err != nil {
		return "", err
	}
	path := filepath.Join(own, name)
	if _, err := exec.LookPath(path); err == nil {
		return path, nil
	}
	fmt.Fprintf(log, "Building %s %s from source (once).\n", name, builtVersion)
	return path, buildCommand(ctx, log, own, name)
}

func conda(ctx context.Context, log io.Writer, dir string, packages ...string) error {
	args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
	return run(ctx, log, "", "micromamba", append(args, packages...)...)
}

// Tool is a program that a test needs.
type Tool struct {
	Name, Version string
	// Conda is its package on conda-forge. Go is its main package, if go install can build it.
	Conda, Go string
}

// The tools.
var (
	Gitea = Tool{Name: "gitea", Version: "1.25.5", Conda: "gitea"}
	Helm  = Tool{Name: "helm", Version: "4.2.0", Conda: "kubernetes-helm", Go: "helm.sh/helm/v4/cmd/helm"}
	Helm3 = Tool{Name: "helm", Version: "3.19.0", Conda: "kubernetes-helm", Go: "helm.sh/helm/v3/cmd/helm"}
)

// Path finds the program on PATH, or else installs it into the cache: from conda-forge, or without micromamba from source.
func (t Tool) Path(ctx context.Context, log io.Writer) (string, error) {
	if path, err := exec.LookPath(t.Name); err == nil {
		return path, nil
	}
	return t.Exactly(ctx, log)
}

// Exactly is Path for a test that needs this very version, so it does not look on PATH.
func (t Tool) Exactly(ctx context.Context, log io.Writer) (string, error) {
	name, version := t.Name, t.Version
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name+"-"+version)
	program := filepath.Join(dir, "bin", name)
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	if _, err := exec.LookPath("micromamba"); err == nil || t.Go == "" {
		return program, conda(ctx, log, dir, t.Conda+"="+version)
	}
	cmd := exec.CommandContext(ctx, "go", "install", t.Go+"@v"+version)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GOBIN="+filepath.Dir(program)), log, log
	return program, cmd.Run()
}

func complete(dir string) bool {
	for _, name := range []string{"etcd", "kube-apiserver"} {
		if _, err := exec.LookPath(filepath.Join(dir, name)); err != nil {
			return false
		}
	}
	return true
}

// install fills a scratch folder and renames it to dir, so that an interrupted
// or concurrent install never leaves half a cache.
func install(dir string, fill func(dir string) error) (string, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	filled, bin := filepath.Join(scratch, "assets"), filepath.Join(dir, "bin")
	if err := fill(filled); err != nil {
		return "", err
	}
	if err := os.Rename(filled, dir); err != nil && !complete(bin) {
		return "", err
	}
	return bin, nil
}

func build(ctx context.Context, log io.Writer, bin string) error {
	if err := buildPackage(ctx, log, filepath.Join(bin, "etcd"), "go.etcd.io/etcd/server/v3", ""); err != nil {
		return err
	}
	return buildCommand(ctx, log, bin, "kube-apiserver")
}

// buildCommand builds one of Kubernetes' own.
func buildCommand(ctx context.Context, log io.Writer, bin, name string) error {
	const pkg = " -X k8s.io/component-base/version."
	parts := strings.Split(builtVersion, ".")
	ldflags := "-s -w" + pkg + "gitVersion=v" + builtVersion + pkg + "gitMajor=" + parts[0] + pkg + "gitMinor=" + parts[1]
	return buildPackage(ctx, log, filepath.Join(bin, name), "k8s.io/kubernetes/cmd/"+name, ldflags)
}

func buildPackage(ctx context.Context, log io.Writer, program, pkg, ldflags string) error {
	root, err := ProjectRoot(ctx)
	if err != nil {
		return err
	}
	module := filepath.Join(root, "internal", "dev", "sandbox", "controlplane")
	return run(ctx, log, module, "go", "build", "-ldflags", ldflags, "-o", program, pkg)
}

// ProjectRoot returns the top folder of the checkout that the caller runs in.
func ProjectRoot(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(out))), nil
}

func run(ctx context.Context, log io.Writer, dir, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s %s: %w", name, args[0], err)
	}
	return nil
}
