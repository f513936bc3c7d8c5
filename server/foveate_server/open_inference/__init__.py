"""The Open Inference Protocol (KServe v2), for Triton and KServe clients."""
