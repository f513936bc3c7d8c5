"""Giving a closed model's memory back to the system."""

import ctypes
import gc


def release_free_memory() -> None:
    gc.collect()
    # glibc keeps freed blocks in the arena of the thread that loaded them; other libcs lack this.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
