"""The kinds of character that documents are cut up by."""

import regex

# Unicode's noncharacters stand in a block's text for what the model is not shown as it is.
OPEN, CLOSE = "\ufdd0", "\ufdd1"  # the ends of an inline element; elements never overlap
TAG = "\ufdd2"  # other markup, or an invisible character
SYMBOL = "\ufdd3"  # seen between words, such as an emoji
VERBATIM = "\ufdd4"  # has a word's place in the sentence, such as a URL
TERM = "\ufdd5"  # from the glossary
MARKS = OPEN + CLOSE + TAG + SYMBOL  # taken out of the sentence, and put back by alignment
MARKERS = MARKS + VERBATIM + TERM

# Scripts that put no spaces between words, and their languages.
DENSE = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
UNSPACED_LANGUAGES = {"zh", "zho", "cmn", "yue", "ja", "jap", "jpn"}
LETTER = rf"[\w--{DENSE}]"  # or digit, of a script with spaces
LINE_BREAKS = r"\n\r\v\f\x1c-\x1e\x85\u2028\u2029"


def pattern(source: str, flags: int = 0) -> regex.Pattern[str]:
    return regex.compile(source, flags | regex.VERSION1)


# What is aligned and has tags put round it: a word, a dense script's character, or punctuation.
WORD = pattern(rf"{DENSE}\p{{M}}*|{LETTER}++(?:(?:['’-]|(?<=\d)[.,:](?=\d)){LETTER}++)*+|\S")
LINE_BREAK = pattern(f"[{LINE_BREAKS}]")
ANY_LETTER = pattern(r"\p{L}")
SPACED_LETTER = pattern(LETTER)
DENSE_CHARACTER = pattern(rf"{DENSE}|[\u3000-\u303f\uff01-\uff65]")  # with its punctuation


def base_language(code: str) -> str:
    return regex.split(r"[-_]", code.lower())[0]
