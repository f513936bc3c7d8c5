"""The gRPC server: services over the runtime, the model repository and metrics."""
