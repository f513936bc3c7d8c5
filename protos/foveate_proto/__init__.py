"""Foveate's gRPC API: the .proto files, and the stubs that `make protos` generates from them."""

# Trailing metadata of a failed call: the position in the request of the input at fault.
INPUT_INDEX_KEY = "foveate-input-index"
MAX_REQUEST_BYTES = 64 * 2**20  # gRPC's default of 4 MiB is less than a phone's photo
