"""Continuous batching for any model that has an encoder graph and a one-token step graph."""
