"""Foveate's gRPC API: the .proto files, and the stubs that `make protos` generates from them."""

SERVICE_NAME = "foveate.v1.InferenceService"
# Trailing metadata of a failed call: the position in the request of the input at fault.
INPUT_INDEX_KEY = "foveate-input-index"
# Metadata that names a call in the server's log. A client may give it; every reply ends with it.
REQUEST_ID_KEY = "x-request-id"
MAX_REQUEST_BYTES = 64 * 2**20  # gRPC's default of 4 MiB is less than a phone's photo
PING_SECONDS = 30  # how often a client that waits for a reply checks that the server is there
