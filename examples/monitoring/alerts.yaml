# Prometheus rules. With the Prometheus Operator, they are the spec of a PrometheusRule.
groups:
  - name: metadrift
    rules:
      - alert: MetadriftHasNoLeader
        expr: max by (job, namespace) (metadrift_leader) == 0 or absent(metadrift_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica is repairing"
          description: "Check the Pods, and their logs for the lease."
      - alert: MetadriftKeepsANodeWaiting
        expr: max by (job, namespace) (metadrift_node_wait_seconds) > 300
        labels: {severity: critical}
        annotations:
          summary: "A Node has kept its startup taint for five minutes, and takes no Pod"
          description: "metadrift status and the Node's Events say why. To let it in as it is, remove the taint with kubectl."
      - alert: MetadriftIsNotSweeping
        expr: time() - max by (job, namespace) (metadrift_last_sweep_timestamp_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No sweep has finished for an hour"
          description: "Check the leader's log. If --schedule is longer than that, raise this rule's threshold."
      - alert: MetadriftSourceIsUnhealthy
        expr: min by (job, namespace) (metadrift_source_healthy) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Git is down, or its latest revision is invalid"
          description: "The last good revision is still in force. The log has the file and line."
      - alert: MetadriftSweepIsIncomplete
        expr: (metadrift_last_sweep_errors > 0 or metadrift_watches_down > 0) and metadrift_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Some objects cannot be read or watched"
          description: "metadrift status and the log name the kind, and any RBAC rule to add."
      - alert: MetadriftSweepIsCapped
        expr: metadrift_last_sweep_capped == 1 and metadrift_leader == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A sweep went past a cap"
          description: "Removals, or a whole revision, are held back. See metadrift status, then revert the commit or approve the change."
      - alert: MetadriftChangeIsHeld
        expr: max by (job, namespace) (metadrift_held_objects{cause="edit"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "One edit would overwrite or remove values on more objects than the cap"
          description: "metadrift status names the edited object. Undo the edit, or run metadrift approve."
      - alert: MetadriftRevisionIsStuck
        expr: max by (job, namespace, reason) (metadrift_revision_behind{reason=~"held|refused"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The newest revision has been {{ $labels.reason }} for half an hour"
          description: "No later merge takes effect until it is put right. metadrift status has the reason."
      - alert: MetadriftWritesInABurst
        expr: sum by (job, namespace) (increase(metadrift_repairs_total{result="done"}[5m])) > 500
        labels: {severity: warning}
        annotations:
          summary: "More than 500 keys were written in five minutes"
          description: "After a merge that may be meant. Otherwise something is wiping keys, or a policy is running away: see metadrift history, and pause."
      - alert: MetadriftRepairsFail
        expr: sum by (job, namespace, policy) (increase(metadrift_repairs_total{result="failed"}[30m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Repairs of policy {{ $labels.policy }} keep failing"
          description: "The log and the objects' Events have the reason."
      - alert: MetadriftDriftRemains
        expr: max by (job, namespace, policy) (metadrift_drifted_objects) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Policy {{ $labels.policy }} has had drifted objects for an hour"
          description: "metadrift diff lists them."
      - alert: MetadriftStateIsUnhealthy
        expr: min by (job, namespace) (metadrift_state_healthy) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The state ConfigMap cannot be read or saved"
          description: "Repairs go on, but a restart needs Git. The log has the reason."
      - alert: MetadriftLedgerNeedsAttention
        expr: metadrift_ledger_healthy == 0 or metadrift_ledger_used_ratio > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The ledger cannot be used, or is nearly full"
          description: "Without it, overwrites and removals are blocked. See metadrift status and the log. A lower ledgerRetention makes room."
      - alert: MetadriftLocksAreStale
        expr: max by (job, namespace) (metadrift_stale_locks) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A lock is missing from the cluster, or differs from its policy"
          description: "metadrift status names it. An administrator has to apply the output of metadrift locks."
      - alert: MetadriftIsPaused
        expr: max by (job, namespace) (metadrift_paused) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Repairs have been paused for two hours"
          description: "metadrift resume ends the pause."
