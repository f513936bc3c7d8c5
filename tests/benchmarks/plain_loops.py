"""In-process peers. Each imports only what it needs, so that its memory can be measured alone."""

import functools
import io
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def resident_mb(process, field):
    """VmRSS is the present size, and VmHWM the peak. Linux only."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def peak_mb(loop, *arguments):
    """Of a new process that calls the loop."""
    command, job = [sys.executable, "-m", __name__], pickle.dumps((loop, arguments))
    return float(subprocess.check_output(command, input=job))


class OnnxLoop:
    def __init__(self, graph, workers, threads):
        self._graph, self._workers, self._threads, self._session = graph, workers, threads, None

    def __call__(self, batches, prepare=dict):
        """The likeliest class of each input."""
        self._session = self._session or self._open()

        def run(batch):
            return self._session.run(None, prepare(batch))[0].argmax(1).tolist()

        with ThreadPoolExecutor(self._workers) as pool:
            return [answer for answers in pool.map(run, batches) for answer in answers]

    def _open(self):
        from foveate_runtime.onnx_runtime import onnxruntime  # with its telemetry off

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        return onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])


@functools.cache
def _shipped_generator():
    from foveate_export.importers import import_generator

    return import_generator("foveate:sagan").network


def eager_generator(workers, threads, batch_size, count):
    import torch
    from PIL import Image

    from foveate_export.models.sagan import as_levels

    network = _shipped_generator()

    @torch.inference_mode()
    def make(size):
        torch.set_num_threads(threads)
        config = network.config
        images = network(torch.randn(size, config.latent_size), torch.arange(size) % config.classes)
        for pixels in as_levels(images).byte().numpy():
            Image.fromarray(pixels).save(io.BytesIO(), "PNG")

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(make, [batch_size] * (count // batch_size)))


if __name__ == "__main__":
    loop, arguments = pickle.load(sys.stdin.buffer)
    loop(*arguments)
    print(resident_mb("self", "VmHWM"))
