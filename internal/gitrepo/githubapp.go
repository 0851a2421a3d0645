package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// appToken is a GitHub App's installation token, kept until it nears its end or the key changes.
type appToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
	key       []byte
}

func (r *Repo) githubAPI() string {
	return cmp.Or(strings.TrimSuffix(r.opts.GitHubAPIURL, "/"), GitHubAPI(r.scheme+"://"+r.host))
}

// GitHubAPI returns the address of the API that goes with a site of GitHub's, or with a GitHub Enterprise Server.
func GitHubAPI(site string) string {
	if _, host, _ := strings.Cut(site, "://"); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return "https://api." + host
	}
	return site + "/api/v3"
}

func (r *Repo) installationToken(ctx context.Context, base http.RoundTripper, secrets *secrets) (string, error) {
	secrets.add(pastedKey(r.opts.GitHubAppKeyFile))
	pem, err := os.ReadFile(r.opts.GitHubAppKeyFile)
	if err != nil {
		return "", fmt.Errorf("--github-app-key-file: %w", err)
	}
	if !bytes.Equal(pem, r.app.key) || time.Until(r.app.ExpiresAt) < 5*time.Minute {
		r.app, err = r.requestToken(ctx, base, pem, secrets)
		if err != nil {
			return "", err
		}
	}
	secrets.add(r.app.Token)
	return r.app.Token, nil
}

func (r *Repo) requestToken(ctx context.Context, base http.RoundTripper, pem []byte, secrets *secrets) (appToken, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM(pem)
	if err != nil {
		return appToken{}, fmt.Errorf("--github-app-key-file: %s is not an RSA key in PEM; use the file that GitHub generated",
			r.opts.GitHubAppKeyFile)
	}
	// GitHub allows ten minutes, and advises a minute's slack for clock drift.
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    r.opts.GitHubAppID,
		IssuedAt:  jwt.NewNumericDate(time.Now().Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(8 * time.Minute)),
	}).SignedString(key)
	if err != nil {
		return appToken{}, err
	}
	secrets.add(signed)
	endpoint := r.githubAPI() + "/app/installations/" + url.PathEscape(r.opts.GitHubAppInstallationID) + "/access_tokens"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(`{"permissions":{"contents":"read"}}`))
	if err != nil {
		return appToken{}, errors.New("--github-api-url is malformed; write it as https://host/api/v3")
	}
	request.Header.Set("Authorization", "Bearer "+signed)
	request.Header.Set("Accept", "application/vnd.github+json")
	request.Header.Set("Content-Type", "application/json")
	response, err := base.RoundTrip(request)
	if err != nil {
		return appToken{}, fmt.Errorf("asking GitHub for the App's token: %w", explainRemote(err))
	}
	defer response.Body.Close()
	token := appToken{key: pem}
	err = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&token)
	if response.StatusCode != http.StatusCreated || err != nil || token.Token == "" {
		return appToken{}, fmt.Errorf("GitHub gave the App no token (%s); "+
			"check its id, installation id and key, and that it may read contents", response.Status)
	}
	return token, nil
}
