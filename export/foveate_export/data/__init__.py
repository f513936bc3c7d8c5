"""Users' data: reading it, spelling it in subwords and batching it."""
