apiVersion: 1
providers:
  - {name: foveate, type: file, options: {path: /dashboards}}
