//go:build unix

package main

import (
	"encoding/base64"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
)

// Every object has the annotation, and every Secret the data.
const (
	soakLastApplied  = "kubectl.kubernetes.io/last-applied-configuration"
	soakAppliedValue = "what-was-last-applied"
	soakSecretData   = "what-the-secret-holds"
)

// checkHidden fails if a text has what metadrift may never show.
func (s *soak) checkHidden(where, text string) {
	s.t.Helper()
	for what, hidden := range map[string]string{
		"a last-applied value": soakAppliedValue,
		"Secret data":          soakSecretData,
		"encoded Secret data":  base64.StdEncoding.EncodeToString([]byte(soakSecretData)),
		"its token":            s.Config.BearerToken,
	} {
		if at := strings.Index(text, hidden); at >= 0 {
			s.t.Fatalf("%s shows %s, after %q", where, what, text[max(0, at-200):at])
		}
	}
}

// checkNothingIsShown looks at the outputs that the run has not yet, while a last-applied value is waiting to be removed.
func (s *soak) checkNothingIsShown() {
	for _, o := range s.objects {
		if o.namespace != s.ns || !losesLastApplied(o.kind, o.name) {
			continue
		}
		s.confirmed("pause") // No sweep may remove it first.
		s.recreate(o)
		holds(s.t, s.expect(1, "diff", s.url).stdout, soakLastApplied)
		holds(s.t, s.expect(1, "diff", s.url, "-o", "json").stdout, soakLastApplied)
		holds(s.t, s.try(append([]string{"explain", "--source", s.url}, o.arguments()...)...).stdout, soakLastApplied)
		s.expect(0, "status")
	}
	for _, r := range s.replicas {
		s.checkHidden("the metrics", r.get("/metrics"))
		r.stop()
		s.checkHidden("a replica's log", r.Output())
	}
	for _, namespace := range s.namespaces {
		events, err := s.Client.CoreV1().Events(namespace).List(s.t.Context(), metav1.ListOptions{})
		sandbox.Must(s.t, err)
		s.checkHidden("an Event", fmt.Sprint(events.Items))
	}
}
