"""The engine of classifiers: batches by token budget, and what a model attended to."""
