package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/apistatus"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// mutatorsTimeout bounds the daemon's wait for the webhook configurations, which every kind's writes share.
const mutatorsTimeout = 2 * time.Second

var errWithdrawn = errors.New("the write was withdrawn before it was sent")

// write records each key's result. It leaves planned, and returns the error of, those that deserve another try.
func (r *repair) write(ctx context.Context, change drift.Change, busy, retryTransient bool) (again error) {
	request := apply.Request{Resource: r.target.Kind.Resource, Change: change, Busy: busy, Guard: r.guarded(ctx)}
	rec, recorded := r.record(ctx)
	if !recorded {
		return errWithdrawn
	}
	writer, err := r.writer(r.config.DryRun)
	if err == nil && !r.config.DryRun {
		err = r.config.Decider.BeforeWrite(ctx, change)
	}
	if err != nil {
		rec.finish(func(policies.Key) error { return errWithdrawn })
		r.giveUp(drift.Failed, err.Error())
		return nil
	}
	ctx = cluster.WithRedaction(cluster.WithPermit(ctx, r.permit), change.Redact)
	if r.config.Warned != nil {
		ctx = cluster.WithWarnings(ctx, func(text string) { r.config.Warned(r.task.ID, text) })
	}
	r.world.Writing(r.object, r.decision)
	out := writer.Write(ctx, request)
	rec.finish(func(k policies.Key) error { return out.Errors[k] })

	refusals := slices.DeleteFunc(slices.Collect(maps.Values(out.Errors)), func(err error) bool { return !apistatus.IsRefusal(err) })
	search := len(refusals) > 1 && r.probes < maxProbes
	for i := range r.decision.Findings {
		f := &r.decision.Findings[i]
		var blocked *apply.BlockedError
		switch err := out.Errors[f.ID()]; {
		case !f.IsPlanned():
		case search && apistatus.IsRefusal(err):
			again = errRefused
		case deservesRetry(err) && (retryTransient || !cluster.Transient(err)):
			again = err
		case errors.As(err, &blocked):
			f.Result, f.Reason = drift.Blocked, blocked.Reason
		case err != nil:
			f.Result, f.Reason = drift.Failed, err.Error()
		case !r.config.DryRun:
			f.Result = drift.Done
			r.done = append(r.done, *f)
		}
	}
	if out.Latest != nil {
		r.checked = r.checked.After(r.decision.Checked, r.done)
		r.latest, r.writtenFrom = cluster.FromMetadata(r.target.Kind, *out.Latest), r.object
		r.latest.Body = out.Body
	} else if search { // After a part was stored, the search waits for the next try, on the object as it is now.
		return cmp.Or(r.findRefused(ctx, request, refusals[0]), errRefused)
	}
	if out.ClaimsLeft && again == nil && len(change.Yield) == 0 {
		return apply.ErrStale
	}
	return again
}

func (r *repair) writer(dryRun bool) (*apply.Writer, error) {
	settings := &r.binding.Revision.Settings
	return r.config.Writer.WithOptions(apply.Options{Manager: settings.Manager, AllowSideEffects: settings.AllowSideEffects, DryRun: dryRun})
}

// guarded reports whether the write gets a dry run first.
func (r *repair) guarded(ctx context.Context) bool {
	if guard := r.binding.Revision.Settings.Guard; guard != revision.GuardAuto {
		return guard != revision.GuardOff
	}
	since := r.ticket.started
	if r.task.Event {
		since = r.since
	}
	mutators := r.config.Selectors.Mutators(ctx, r.binding.Catalog, since, min(r.config.StallTimeout, mutatorsTimeout))
	return mutators.Cover(r.target.Kind.Resource.GroupResource())
}

// permit is asked just before each request goes out, which under a rate limit can be long after the decision.
func (r *repair) permit() error {
	if r.revisionChanged() || r.sweepStopped() || r.holdsAny(r.decision.Findings) {
		return errWithdrawn
	}
	if r.outdated < relatedTries && slices.ContainsFunc(r.decision.Inputs, r.config.Reads.Outdated) {
		r.outdated++
		return errWithdrawn
	}
	r.sent = true
	return nil
}

func deservesRetry(err error) bool {
	return errors.Is(err, errWithdrawn) || errors.Is(err, apply.ErrStale) || cluster.Transient(err)
}
