package reconcile

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/apistatus"
	"github.com/metadrift/metadrift/policies"
)

// maxProbes bounds the dry runs that one repair spends on finding out which keys the server refuses.
// One refused key among n costs between log2(n) and twice that.
const maxProbes = 16

// errRefused means that a request for several keys was refused, which one of them alone may have caused.
var errRefused = errors.New("the server refused the change")

// refusalSearch splits a refused change in halves, and dry-runs them, until it knows which keys are at fault.
type refusalSearch struct {
	// probe dry-runs the change of these keys alone.
	probe    func([]drift.Finding) error
	left     int // probes
	accepted []drift.Finding
	refused  map[policies.Key]error
}

// split takes keys that are known to be refused, for this cause, when they are sent with the accepted ones.
// It returns an error if a dry run failed for any other reason.
func (s *refusalSearch) split(keys []drift.Finding, cause error) error {
	if len(keys) == 1 || s.left == 0 {
		for _, f := range keys {
			s.refused[f.ID()] = cause
		}
		return nil
	}
	first, second := keys[:len(keys)/2], keys[len(keys)/2:]
	before := len(s.refused)
	if err := s.try(first, cause); err != nil {
		return err
	}
	if len(s.refused) == before {
		return s.split(second, cause)
	}
	return s.try(second, cause)
}

func (s *refusalSearch) try(keys []drift.Finding, cause error) error {
	if s.left == 0 {
		return s.split(keys, cause)
	}
	s.left--
	err := s.probe(slices.Concat(s.accepted, keys))
	switch {
	case err == nil:
		s.accepted = append(s.accepted, keys...)
		return nil
	case apistatus.IsRefusal(err):
		return s.split(keys, err)
	}
	return err
}

// findRefused has a gate hold the keys that the server refuses. The next decision then
// builds nothing on them, and keeps the keys that they are made from.
func (r *repair) findRefused(ctx context.Context, request apply.Request, cause error) error {
	dryRunner, err := r.writer(true)
	if err != nil {
		return err
	}
	request.Guard = false
	search := refusalSearch{left: maxProbes - r.probes, refused: map[policies.Key]error{}}
	search.probe = func(keys []drift.Finding) error {
		r.probes++
		request.Change = drift.NewChange(r.object, keys)
		request.Change.Hidden = r.decision.Change.Hidden
		errs := dryRunner.Write(ctx, request).Errors
		for _, f := range keys {
			// What the server would drop or rewrite is no refusal, and the real write reports it.
			if err := errs[f.ID()]; apistatus.IsRefusal(err) || deservesRetry(err) {
				return err
			}
		}
		return nil
	}
	planned := slices.DeleteFunc(slices.Clone(r.decision.Findings), func(f drift.Finding) bool { return f.Result != drift.Planned })
	if err := search.split(planned, cause); err != nil {
		return err
	}
	maps.Copy(search.refused, r.gates.Turn.Refused)
	r.gates.Turn.Refused = search.refused
	return nil
}
