"""The classes in a data set, and which of a model's labels each one is."""

from collections.abc import Callable, Iterable, Sequence


def collect_labels(found: Iterable[str]) -> tuple[str, ...]:
    """Sorted, numbers by value. Spellings that differ only in case are one label."""
    spellings: dict[str, str] = {}
    for label in found:
        spellings.setdefault(label.casefold(), label)
    if len(spellings) < 2:
        raise ValueError(f"a classifier needs two classes or more, not {[*spellings.values()]}")
    return tuple(
        spellings[key] for key in sorted(spellings, key=lambda k: (k.isdecimal() and len(k), k))
    )


def match_labels(found: Sequence[str], labels: Sequence[str]) -> list[int]:
    """Each one's position in `labels`: by name, by abbreviation ("neg") or by number."""
    known = [label.casefold() for label in labels]
    names = {label.casefold() for label in found}
    rules: list[Callable[[str, int, str], bool]] = [
        lambda name, _, label: name == label,
        lambda name, number, _: name == str(number),
        lambda name, _, label: name.isalpha() and _abbreviates(name, label),
    ]
    for rule in rules:
        matches = {n: [i for i, label in enumerate(known) if rule(n, i, label)] for n in names}
        if all(len(each) == 1 for each in matches.values()):
            return [matches[label.casefold()][0] for label in found]
    strangers = ", ".join(sorted(names - set(known))[:10])
    raise ValueError(f"the data's labels {strangers} are not the model's: {', '.join(labels[:20])}")


def _abbreviates(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)
