"""Text to tokens and back, as a bundle prescribes."""

from collections.abc import Callable, Sequence

from tokenizers import Tokenizer

from foveate_runtime.bundle import Bundle


class TextCodec:
    def __init__(self, bundle: Bundle) -> None:
        self._spec = spec = bundle.manifest.model.text
        tokenizers = {
            name: Tokenizer.from_file(str(bundle.file(name)))
            for name in {spec.source_tokenizer, spec.target_tokenizer}
        }
        self._source = tokenizers[spec.source_tokenizer]
        self._target = tokenizers[spec.target_tokenizer]

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The encoder's input for each text: nothing at all where the text is blank."""
        stripped = [text.strip() for text in texts]
        encodings = self._source.encode_batch_fast(stripped, add_special_tokens=False)
        prefix, suffix = self._spec.source_prefix, self._spec.source_suffix
        return [[*prefix, *ids, *suffix] if (ids := each.ids) else [] for each in encodings]

    def decode(self, tokens: Sequence[int]) -> str:
        text: str = self._target.decode(list(tokens))
        return text.strip()


class TextStream:
    """Takes a growing token sequence, and reports each addition to its text."""

    def __init__(self, codec: TextCodec, on_text: Callable[[str], object]) -> None:
        self._codec = codec
        self._on_text = on_text
        self._reported = 0

    def __call__(self, tokens: Sequence[int]) -> None:
        # A token's spacing depends on its neighbours, so the whole sequence is decoded.
        if addition := self._codec.decode(tokens)[self._reported :]:
            self._reported += len(addition)
            self._on_text(addition)
