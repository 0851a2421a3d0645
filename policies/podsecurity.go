package policies

import (
	psa "k8s.io/pod-security-admission/api"
)

// checkPodSecurity warns of a value that the API server refuses on a Namespace. It is not an error,
// because the policy's other keys, and its other kinds, still work.
func (c *checker) checkPodSecurity(p *Policy, k Key, v text) {
	if k.Field != Labels || !p.targetsCore("namespace", "namespaces", "ns") {
		return
	}
	const refused = "%s: the API server refuses %s on a Namespace; "
	switch k.Name {
	case psa.EnforceLevelLabel, psa.AuditLevelLabel, psa.WarnLevelLabel:
		if _, err := psa.ParseLevel(v.Value); err != nil {
			c.warnf(v.Line, refused+"write privileged, baseline or restricted", k, quote(v.Value))
		}
	case psa.EnforceVersionLabel, psa.AuditVersionLabel, psa.WarnVersionLabel:
		if _, err := psa.ParseVersion(v.Value); err != nil {
			c.warnf(v.Line, refused+"write latest, or a minor version with its v, such as v1.30", k, quote(v.Value))
		}
	}
}
