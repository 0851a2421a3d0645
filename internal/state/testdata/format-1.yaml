apiVersion: v1
kind: ConfigMap
metadata: {name: metadrift-state, namespace: metadrift}
data:
  version: "1"
  revision: '{"id":"main@sha1:4f53","source":"https://git.example.com/metadata.git"}'
  kinds: '["Node"]'
  lastSweep: '{"time":"2026-12-25T12:00:00Z","revision":"main@sha1:4f53","summary":{"objects":2,"matched":2,"drifted":1,"written":1},"remaining":0,"errors":[]}'
  pauses: '{"all":true,"objects":[{"group":"","kind":"Node","namespace":"","name":"n1"}]}'
binaryData:
  policies.yaml.gz: H4sIAAAAAAAAA8vOzEuxUvBNLUlMSSxJDMjPyUyu5AIA7Ok/qBUAAAA=
