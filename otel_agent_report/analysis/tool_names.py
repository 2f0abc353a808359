"""What a tool's name says about what it does."""

import re

_READS = frozenset(
    """get list search find fetch read lookup look query retrieve load view show describe inspect check count
    browse grep glob ls cat scan preview peek poll wait sleep status info details think plan reason calculate
    calculator compute estimate convert parse validate verify analyze analyse summarize summarise classify
    extract compare ask""".split()
)
_WRITES = frozenset(
    """create add insert update set edit write save delete remove cancel send mark clear reset put patch
    append upload publish submit apply""".split()
)
# The starts of words that may also be nouns, as in `refund_status`, so any word of _READS outweighs them.
_MAY_WRITE = """notify post creat incr updat delet remov move close book reserv place pay charg refund
    transfer commit push deploy"""
_RUNS_AGAIN = "start restart stop run exec shell bash command terminal click wait sleep poll"
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def _words(tool: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(tool)]


def only_reads(tool: str) -> bool:
    """By the first known word of each part, as in `crm_get_user` or `find_and_replace`."""
    parts = re.split(r" (?:and|or) ", " ".join(_words(tool)))
    known = ([word for word in part.split() if word in _READS | _WRITES] for part in parts)
    return all(words and words[0] in _READS for words in known)


def has_side_effects(tool: str) -> bool:
    """False for a name that says nothing."""
    stems = (*_WRITES - {"mark"}, *_MAY_WRITE.split())  # `market_data` changes nothing.
    return not only_reads(tool) and any(word.startswith(stems) for word in _words(tool))


def is_meant_to_repeat(tool: str) -> bool:
    """As `run_tests` is, and `get_run` is not."""
    stems = tuple(_RUNS_AGAIN.split())
    verbs = (word for word in _words(tool) if word in _READS or word.startswith(stems))
    return next(verbs, "").startswith(stems)
