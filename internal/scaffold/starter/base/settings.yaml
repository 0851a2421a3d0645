# yaml-language-server: $schema=../.schema/policy.schema.json
# Every command reads this, so that a shell, CI and the daemon agree. An overlay can patch it.
apiVersion: metadrift.dev/v1
kind: MetadataSettings
metadata:
  name: settings
spec:
  # Removes the keys that metadrift set and that no policy names any more.
  prune: true
  # Pruning needs this to be said: the keys under this name are this repository's alone.
  # A second repository for the same cluster needs another name.
  fieldManager: metadrift
