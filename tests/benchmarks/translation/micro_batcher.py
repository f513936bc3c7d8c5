"""CTranslate2 behind Foveate's API: each free worker takes what waits, after a short delay."""

import asyncio
import json
import sys

import grpc
from grpc_health.v1 import health, health_pb2
from grpc_health.v1.health_pb2_grpc import add_HealthServicer_to_server

from foveate_proto import SERVICE_NAME
from foveate_proto.v1 import inference_pb2 as pb
from foveate_proto.v1 import inference_pb2_grpc as rpc
from tests.benchmarks.translation import engines


class Batcher(rpc.InferenceServiceServicer):
    def __init__(self, delay, settings):
        self._translate, self._waiting = engines.ctranslate2(**settings), asyncio.Queue()
        self.workers = [self._work(delay, settings["batch"]) for _ in range(settings["workers"])]

    async def Translate(self, request, _):
        self._waiting.put_nowait((request.texts[0], answer := asyncio.Future()))
        translation = pb.Translation(text=await answer, finish_reason=pb.FINISH_REASON_END)
        return pb.TranslateResponse(translations=[translation])

    async def ListModels(self, *_):
        return pb.ListModelsResponse(models=[pb.Model(name="peer", translation={})])

    async def _work(self, delay, size):
        while True:
            batch = [await self._waiting.get()]
            await asyncio.sleep(delay if self._waiting.qsize() < size - 1 else 0)
            batch += [
                self._waiting.get_nowait() for _ in range(min(size - 1, self._waiting.qsize()))
            ]
            batch = [(text, answer) for text, answer in batch if not answer.cancelled()]
            texts = await asyncio.to_thread(self._translate, [text for text, _ in batch], 1)
            for (_, answer), text in zip(batch, texts, strict=True):
                if not answer.cancelled():
                    answer.set_result(text)


async def serve(delay, settings):
    server, batcher = grpc.aio.server(), Batcher(delay, settings)
    rpc.add_InferenceServiceServicer_to_server(batcher, server)
    add_HealthServicer_to_server(status := health.aio.HealthServicer(), server)  # the client asks
    await status.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(f"127.0.0.1:{port}", flush=True)
    await asyncio.gather(*batcher.workers)


if __name__ == "__main__":
    asyncio.run(serve(*json.loads(sys.argv[1])))
