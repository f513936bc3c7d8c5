"""The Open Inference Protocol's messages, in a descriptor pool of their own.

Generated stubs would claim the package `inference` in the process's one default pool, and so do
tritonclient's and KServe's: a program could not import both.
"""

from importlib import resources
from types import SimpleNamespace
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

POOL = descriptor_pool.DescriptorPool()

_compiled = (resources.files(__name__) / "service.binpb").read_bytes()
_files = descriptor_pb2.FileDescriptorSet.FromString(_compiled).file
_classes = message_factory.GetMessages(_files, POOL)

messages = SimpleNamespace(**{name.removeprefix("inference."): c for name, c in _classes.items()})
SERVICE = POOL.FindServiceByName("inference.GRPCInferenceService")


def handler(servicer: object) -> Any:
    """Routes each RPC to the servicer's method of the same name."""
    handlers = {}
    for method in SERVICE.methods:
        streams = method.client_streaming
        make: Any = (
            grpc.stream_stream_rpc_method_handler
            if streams
            else grpc.unary_unary_rpc_method_handler
        )
        handlers[method.name] = make(
            getattr(servicer, method.name),
            _classes[method.input_type.full_name].FromString,
            _classes[method.output_type.full_name].SerializeToString,
        )
    return grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)
