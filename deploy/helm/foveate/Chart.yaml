apiVersion: v2
name: foveate
description: Serves attention models over gRPC.
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"  # gRPC probes
