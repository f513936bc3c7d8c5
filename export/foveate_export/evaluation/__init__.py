"""Scoring a bundle through the runtime that serves it."""
