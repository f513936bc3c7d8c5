"""Cutting a document into the sentences that the model will translate."""

from collections.abc import Generator, Iterator

from foveate_runtime.documents.blocks import Block
from foveate_runtime.documents.characters import (
    ANY_LETTER,
    DENSE_CHARACTER,
    MARKERS,
    TERM,
    UNSPACED_LANGUAGES,
)
from foveate_runtime.documents.draft import Draft
from foveate_runtime.documents.formats import read_blocks
from foveate_runtime.documents.glossary import Glossary
from foveate_runtime.documents.protection import protect
from foveate_runtime.documents.segmentation import best_cut, sentence_spans
from foveate_runtime.documents.sentence import ModelTraits, Sentence
from foveate_runtime.translation import TranslateOptions

LONGEST_SENTENCE = 160  # tokens; past this, translators begin to leave clauses out
MAX_CHARACTERS_PER_TOKEN = 16  # real text has about five, so more is cut without being tokenised
MOST_MARKERS = 200  # in a sentence; placing them takes time that grows with their square


def plan(
    document: str, model: ModelTraits, options: TranslateOptions, glossary: Glossary
) -> Generator[Sentence, None, str]:
    """Yields each sentence only when it is asked for. Returns what follows the last."""
    done, prefix, previous = 0, options.prefix, None
    for block in read_blocks(document, options.format, join_lines=options.split_sentences):
        block = protect(glossary.mark(block), model.spelling.reads)
        for cut, draft, tokens in _drafts(block, model, options):
            lead = document[done : block.edges[draft.start]]
            if previous and previous.block is block:
                lead = _joint(previous, cut, draft, model.target)
            yield Sentence(draft, tokens, lead, model, options, prefix)
            done, prefix, previous = block.edges[draft.end], "" if tokens else prefix, draft
    return document[done:]


def _drafts(
    block: Block, model: ModelTraits, options: TranslateOptions
) -> Iterator[tuple[int, Draft, list[int]]]:
    """Each with where its span starts, and its tokens: none, if it has nothing to translate."""
    text, decoder = block.text, model.decoder
    limit = decoder.max_source_tokens
    if options.split_sentences:  # the translation needs room too
        overhead = len(model.codec.source_prefix) + 8
        limit = min(limit, LONGEST_SENTENCE, overhead + decoder.max_target_tokens // 2)
    spans = sentence_spans(text, model.source) if options.split_sentences else [(0, len(text))]
    for span in spans:
        pending = [span]
        while pending:
            start, end = pending.pop()
            part = text[start:end]
            if not (ANY_LETTER.search(part) or TERM in part):
                continue
            small = len(part) <= limit * MAX_CHARACTERS_PER_TOKEN
            if small and sum(map(part.count, MARKERS)) <= MOST_MARKERS:
                draft = Draft(block, start, end, model.spelling)
                [tokens] = model.codec.encode([draft.text if draft.has_prose else ""])
                if len(tokens) <= limit or len(part) == 1:
                    yield start, draft, tokens if len(tokens) <= limit else []
                    continue
            cut = best_cut(text, start, end)
            pending += (cut, end), (start, cut)


def _joint(previous: Draft, cut: int, draft: Draft, language: str) -> str:
    """What lay between two sentences of a block, spaced as the target language spaces them."""
    block = draft.block
    closing, opening = block.raw(previous.end, cut), block.raw(cut, draft.start)
    gap = block.text[previous.end : draft.start]
    if language in UNSPACED_LANGUAGES:
        return closing.removesuffix(" ") + opening if gap.count(" ") == 1 else closing + opening
    ends = block.text[max(0, previous.end - 2) : previous.end] + block.text[draft.start]
    needs_space = not any(map(str.isspace, gap)) and DENSE_CHARACTER.search(ends)
    return closing + " " * bool(needs_space) + opening
