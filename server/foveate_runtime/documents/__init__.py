"""From a document to the sentences that a model reads, and from their translations back."""
