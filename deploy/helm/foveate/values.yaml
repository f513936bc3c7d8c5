# No image is published: build deploy/Dockerfile and push it to a registry of your own.
image: foveate:0.3.0
imagePullSecrets: []
replicas: 2

models:
  # A PersistentVolumeClaim that holds bundles, or any other volume. Set one, or list exports.
  claim: ""
  volume: {}
  # Each model's arguments to `foveate export`. With a claim, a Job writes the missing ones to it.
  # Without, each pod exports its own before it starts.
  #   en-de: [google-t5/t5-small, --source, en, --target, de]
  exports: {}
  exportImage: foveate:0.3.0-export
  exportResources:
    requests: {cpu: "1", memory: 4Gi}

# Flags of `foveate serve`, by their names, as in `max-work: 100000`.
settings:
  device: auto
  # Clients reconnect this often, and so find new replicas.
  max-connection-seconds: 300
drainSeconds: 10
graceSeconds: 60
startupSeconds: 300

tls:
  secret: ""  # of type kubernetes.io/tls
  mutual: false  # require client certificates signed by the secret's ca.crt
tokenSecret: ""  # its key `token` holds the bearer token

# The server runs a worker for each core of its CPU limit.
resources:
  requests: {cpu: "2", memory: 3Gi}
  limits: {cpu: "2", memory: 3Gi}
nodeSelector: {}
tolerations: []
runtimeClassName: ""
maxUnavailable: 1

# Needs an adapter, such as prometheus-adapter, that offers foveate_work_tokens summed for each pod.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  workTokens: 4000  # waiting and running, in each pod

monitoring:
  serviceMonitor: false  # this and `alerts` need the Prometheus Operator
  alerts: false
  dashboard: false  # a ConfigMap for Grafana's sidecar
  labels: {}

# A Job that `helm test` runs. It fails if a threshold is missed.
loadTest:
  enabled: false
  args: [--model, en-de, --concurrency, "8", "32", --max-p99, "5000"]
