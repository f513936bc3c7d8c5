# From the repository's root: docker build -f deploy/Dockerfile --target cpu -t foveate:0.3.0 .
# The targets cpu and cuda serve, and have no PyTorch. The target export makes bundles.

FROM python:3.14-slim AS source
RUN python -m venv /opt/foveate
COPY . /src

FROM source AS install-cpu
RUN /opt/foveate/bin/pip install --no-cache-dir '/src[cpu,otel]'

# NVIDIA's libraries come as wheels; the driver comes from the node.
FROM source AS install-cuda
RUN /opt/foveate/bin/pip install --no-cache-dir '/src[gpu,otel]'

FROM source AS install-export
RUN /opt/foveate/bin/pip install --no-cache-dir --constraint /src/constraints.txt '/src[cpu,train]'

FROM python:3.14-slim AS base
ENV PATH=/opt/foveate/bin:$PATH HOME=/tmp USER=foveate FOVEATE_HOST=0.0.0.0
USER 65532:65532
EXPOSE 50051 9090
ENTRYPOINT ["foveate"]
CMD ["serve", "/models"]

FROM base AS export
COPY --from=install-export /opt/foveate /opt/foveate
CMD ["export", "--help"]

FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility FOVEATE_DEVICE=cuda
COPY --from=install-cuda /opt/foveate /opt/foveate

FROM base AS cpu
COPY --from=install-cpu /opt/foveate /opt/foveate
