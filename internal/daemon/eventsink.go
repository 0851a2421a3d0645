package daemon

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/record"
)

// eventSink tells of the Events that cannot be stored, which client-go drops without a word.
type eventSink struct {
	record.EventSink
	recorder *recorder
}

func (s *eventSink) Create(event *corev1.Event) (*corev1.Event, error) {
	stored, err := s.EventSink.Create(event)
	s.note(event, err)
	return stored, err
}

func (s *eventSink) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	stored, err := s.EventSink.Patch(event, patch)
	if !apierrors.IsNotFound(err) { // It has expired, and is created again.
		s.note(event, err)
	}
	return stored, err
}

func (s *eventSink) note(event *corev1.Event, err error) {
	if err == nil {
		return
	}
	s.recorder.metrics.eventsFailed.Inc()
	if s.recorder.firstTime([4]string{"Event", string(apierrors.ReasonForError(err))}) {
		s.recorder.log.Warn("an Event cannot be recorded", "reason", event.Reason, "namespace", event.Namespace, "error", err)
	}
}
