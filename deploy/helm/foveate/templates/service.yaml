# Headless: a gRPC client keeps one connection for each address, so it must see every pod's.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "foveate.name" . }}
  labels: {{- include "foveate.selector" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "foveate.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051}
    - {name: metrics, port: 9090}
