package gitrepo

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
)

var (
	errClientCertificate = errors.New("the server wants a client certificate that it trusts; pass --git-cert-file and --git-key-file")
	errSSHKeyRefused     = errors.New("the server does not accept the SSH key; add its public half to the repository as a deploy key")
)

// typed turns the failures that libraries report only as text into our own errors. No other code here reads a message.
// crypto/tls does not export the type of an alert that it receives, and x/crypto/ssh has no type for a refused login.
func typed(err error) error {
	message := err.Error()
	switch {
	case strings.Contains(message, "tls: certificate required"), strings.Contains(message, "tls: bad certificate"):
		return errClientCertificate
	case strings.Contains(message, "ssh: unable to authenticate"):
		return errSSHKeyRefused
	}
	return err
}

// explainRemote turns what went wrong on the way to a server into what to do about it.
func explainRemote(err error) error {
	var unexpected *plumbing.UnexpectedError
	if errors.As(err, &unexpected) {
		err = unexpected.Err
	}
	err = typed(err)
	var status *githttp.Err
	var network *net.OpError
	switch {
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
	case errors.Is(err, errClientCertificate):
		return err
	case errors.As(err, &network):
		return fmt.Errorf("%w; check the URL and the network", network)
	case errors.Is(err, pktline.ErrInvalidPktLen), errors.Is(err, packp.ErrEmptyInput):
		return errors.New("the answer is not Git's smart protocol; give the repository's clone URL")
	}
	return err
}
