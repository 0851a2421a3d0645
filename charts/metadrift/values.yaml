# metadrift manifests SOURCE ... -o helm-values prints all of these for your source, with its rules.

# daemon, cronjob, or read-only for nothing but an account and its role.
mode: daemon
# No image is published. Build the Dockerfile, and push it to your registry.
image: ""
imagePullSecrets: []

# A Git URL with its branch and folder; or instead, in policies, what metadrift render prints.
source: {url: "", ref: "", path: ""}
policies: ""
# The Secret with the files that args name under /etc/metadrift/git. Its default name is the install's, with -git.
gitSecret: {name: "", required: false}
# The objects' names follow from it. It must be the settings' own, if they have one. The default is metadrift.
fieldManager: ""
# The one namespace that a tenant's install may touch.
tenant: ""
# Any other flags of run or sync, such as --interval=30s.
args: []

# What the policies need. Print them again whenever a policy names a new kind.
rules: []
# In read-only mode: also allow reading the ledger.
readLedger: false

# In cronjob mode.
schedule: "*/10 * * * *"
timeZone: UTC

replicas: 2
tolerations: []
# Select only by labels that a kubelet sets, or metadrift cannot be scheduled to put lost ones back.
nodeSelector: {}
priorityClassName: ""
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
podDisruptionBudget: true
# serviceMonitorLabels are those that your Prometheus selects on, such as {release: prometheus}.
metrics: {service: true, serviceMonitor: false, serviceMonitorLabels: {}, scrapeAnnotations: false}
