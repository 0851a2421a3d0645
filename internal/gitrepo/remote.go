package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

const maxListingBytes = 64 << 20

// uploadPack is the server's side of a fetch, over HTTP or SSH.
type uploadPack interface {
	AdvertisedReferencesContext(context.Context) (*packp.AdvRefs, error)
	UploadPack(context.Context, *packp.UploadPackRequest) (*packp.UploadPackResponse, error)
	io.Closer
}

type remote struct {
	uploadPack
	ctx        context.Context
	maxBytes   int64
	advertised *packp.AdvRefs
}

func (r *remote) refs() (refs, error) {
	var err error
	r.advertised, err = r.AdvertisedReferencesContext(r.ctx)
	switch {
	case errors.Is(err, transport.ErrEmptyRemoteRepository), errors.Is(err, packp.ErrEmptyAdvRefs):
		return refs{}, errEmpty
	case err != nil:
		return refs{}, explainRemote(err)
	}
	out := refs{hashes: r.advertised.References, headName: "HEAD"}
	if r.advertised.Head != nil {
		out.head = *r.advertised.Head
	}
	if all, err := r.advertised.AllReferences(); err == nil && all[plumbing.HEAD] != nil && all[plumbing.HEAD].Target() != "" {
		out.headName = all[plumbing.HEAD].Target().Short()
	}
	return out, nil
}

// filteredError is the failure of a fetch with a filter, which may have been the cause.
type filteredError struct{ error }

func (r *remote) fetch(t target, filter bool) (objects, error) {
	request, err := r.request(t, filter)
	if err != nil {
		return nil, err
	}
	store, err := r.download(t, request)
	if err != nil && request.Filter != "" && !errors.Is(err, errDownloadTooLarge) {
		err = filteredError{err}
	}
	return store, err
}

var errDownloadTooLarge = errors.New("the download is larger")

func (r *remote) download(t target, request *packp.UploadPackRequest) (objects, error) {
	response, err := r.UploadPack(r.ctx, request)
	if err != nil && t.name == "" {
		return nil, fmt.Errorf("fetching the commit: %w; check that --ref is on a branch or tag there", explainRemote(err))
	} else if err != nil {
		return nil, explainRemote(err)
	}
	defer response.Close()
	var data io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) {
		data = sideband.NewDemuxer(sideband.Sideband64k, response)
	} else if request.Capabilities.Supports(capability.Sideband) {
		data = sideband.NewDemuxer(sideband.Sideband, response)
	}
	tooLarge := fmt.Errorf("%w than %d MiB; keep policies in a smaller repository, or raise --git-max-size",
		errDownloadTooLarge, r.maxBytes>>20)
	return savePack(r.ctx, &limitedReader{data, r.maxBytes, tooLarge}, request.Filter != "")
}

func (r *remote) request(t target, filter bool) (*packp.UploadPackRequest, error) {
	server := r.advertised.Capabilities
	server.Delete(capability.ThinPack)
	request := packp.NewUploadPackRequestFromCapabilities(server)
	use := func(c capability.Capability) bool { return server.Supports(c) && request.Capabilities.Set(c) == nil }
	use(capability.NoProgress)
	if filter && use(capability.Filter) {
		request.Filter = packp.FilterBlobLimit(maxObjectBytes, packp.BlobLimitPrefixNone)
	}
	if t.name == "" && !slices.Contains(slices.Collect(maps.Values(r.advertised.References)), t.hash) &&
		(t.prefix != "" || !server.Supports(capability.AllowReachableSHA1InWant)) {
		// The server will not send this commit alone, so it has to be found in the history.
		for name, hash := range r.advertised.References {
			if shortName(name) != name {
				request.Wants = append(request.Wants, hash)
			}
		}
		return request, request.Validate()
	}
	request.Wants = []plumbing.Hash{t.hash}
	if use(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
	}
	return request, request.Validate()
}

// limitedReader fails with err once more than left bytes have been read.
type limitedReader struct {
	io.Reader
	left int64
	err  error
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	l.left -= int64(n)
	if l.left < 0 {
		return 0, l.err
	}
	return n, err
}

var errListingTooLarge = fmt.Errorf("the ref listing is larger than %d MiB; delete old refs, or keep policies in a smaller repository",
	maxListingBytes>>20)
