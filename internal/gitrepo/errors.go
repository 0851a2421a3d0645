package gitrepo

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

// explainRemote turns what went wrong on the way to a server into what to do about it.
func explainRemote(err error) error {
	if unexpected := (*plumbing.UnexpectedError)(nil); errors.As(err, &unexpected) {
		err = unexpected.Err
	}
	var status *githttp.Err
	var network *net.OpError
	switch message := err.Error(); {
	case errors.Is(err, transport.ErrAuthenticationRequired):
		return errors.New("the server wants other credentials (401); check --git-token-file, or --git-username and --git-password-file")
	case errors.Is(err, transport.ErrAuthorizationFailed):
		return errors.New("the server refuses access (403); give the credential read access to the repository")
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return errors.New("there is no such repository (404); check the URL, and for a private one the credentials")
	case errors.As(err, &status):
		return fmt.Errorf("the server answered %s", status.Response.Status)
	case errors.As(err, &x509.UnknownAuthorityError{}):
		return errors.New("the server's certificate is signed by an unknown authority; " +
			"pass that authority's certificate with --git-ca-file")
	case strings.Contains(message, "tls: certificate required"), strings.Contains(message, "tls: bad certificate"):
		return errors.New("the server wants a client certificate that it trusts; pass --git-cert-file and --git-key-file")
	case errors.As(err, &network):
		return fmt.Errorf("%w; check the URL and the network", network)
	case strings.Contains(message, "pkt-len"), errors.Is(err, packp.ErrEmptyInput):
		return errors.New("the answer is not Git's smart protocol; give the repository's clone URL")
	}
	return err
}
