"""Stand-ins for NVIDIA's libraries, so that ONNX Runtime's CUDA provider loads without a GPU.

The provider then places nodes, and builds and checks its kernels, as it would on a GPU. Device
memory is plain memory, and a kernel launch does nothing: no result means anything.
"""

import re
import subprocess

# Every other function does nothing, and succeeds.
BEHAVIOUR = {
    "cudaGetDeviceCount": "(int *count) { *count = 2; return 0; }",
    "cudaGetDevice": "(int *device) { *device = 0; return 0; }",
    "cudaMemGetInfo": "(long *free, long *total) { *free = *total = 1L << 34; return 0; }",
    "cudnnCreate": "(long *handle) { *handle = 1; return 0; }",
    "cudnnGetVersion": "() { return 99999; }",
    "cudnnGetRNNWeightParams": """(long a, long b, int c, long d, void *space, int e, long f,
        void **matrix, long g, void **bias) { *matrix = *bias = space; return 0; }""",
    "cudnnGetTensorNdDescriptor": """(long a, int b, long c, int *rank, int *size, int *stride)
        { *rank = 3; for (int i = 0; i < 3; i++) size[i] = stride[i] = 1; return 0; }""",
    "cudnnDropoutGetStatesSize": "(long handle, long *size) { *size = 1; return 0; }",
    "cudaMalloc": "(void **to, long size) { return !(*to = calloc(size, 1)); }",
    "cudaMallocHost": "(void **to, long size) { return !(*to = calloc(size, 1)); }",
    "cudaMemcpy": "(void *to, void *from, long size) { memmove(to, from, size); return 0; }",
    "cudaMemcpyAsync": "(void *to, void *from, long size) { memmove(to, from, size); return 0; }",
}


def build(provider, folder):
    """Write the libraries that the `provider` library needs into `folder`."""
    listing = subprocess.check_output(["readelf", "-W", "--dyn-syms", "-d", provider], text=True)
    functions = set(re.findall(r" UND (_*cu\w+)", listing))
    functions |= {
        *map(bytes.decode, re.findall(rb"\0(cudnn[A-Z]\w+)(?=\0)", provider.read_bytes()))
    }
    functions |= BEHAVIOUR.keys()
    source = "".join(f"int {name}{BEHAVIOUR.get(name, '() { return 0; }')}\n" for name in functions)
    for library in [*re.findall(r"\[(libcu[\w.]+)\]", listing), "libcudnn.so.9"]:
        flags = ["-shared", "-fPIC", "-include", "stdlib.h", "-include", "string.h"]
        flags += [f"-Wl,--default-symver,-soname,{library}", "-o", folder / library]
        subprocess.run(["cc", *flags, "-xc", "-"], input=source, text=True, check=True)
    return folder
