image: foveate:0.3.0-cuda
settings:
  device: cuda
resources:
  requests: {cpu: "4", memory: 8Gi}
  limits: {cpu: "4", memory: 8Gi, nvidia.com/gpu: 1}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
