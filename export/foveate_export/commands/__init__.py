"""Subcommands of `foveate`. Each imports its libraries only when it runs."""
