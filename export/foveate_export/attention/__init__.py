"""Attention mechanisms and position schemes."""
