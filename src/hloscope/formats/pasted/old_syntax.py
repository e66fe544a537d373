"""Rewrites the HLO that XLA printed from 2018 to 2021, and no longer reads, in today's syntax."""

from __future__ import annotations

import re

from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.patterns import (
    INSTRUCTION,
    NAME,
    STRING,
    bracket_balance,
    outside_strings,
)

_DIRECTIONS = {
    "equal-to": "EQ",
    "not-equal-to": "NE",
    "greater-than": "GT",
    "greater-than-or-equal-to": "GE",
    "less-than": "LT",
    "less-than-or-equal-to": "LE",
}
_RENAMED = {
    "cross-replica-sum(": "all-reduce(",
    "generate-token(": "after-all(",
    "all_reduce_id=": "channel_id=",
    "opaque=": "backend_config=",
    "output_window_dims=": "offset_dims=",
    "elided_window_dims=": "collapsed_slice_dims=",
    "gather_dims_to_operand_dims=": "start_index_map=",
    "window_bounds=": "slice_sizes=",
}
_ARRAY = r"[a-z]\w*+\[[\d,]*+\](?>(?:\{[\d,]*+\})?)"
_RENAMED_WORD = re.compile(rf"(?<=[\s,])(?:{'|'.join(map(re.escape, _RENAMED))})")
_COMPARISON = re.compile(rf"(?<=\s)({'|'.join(_DIRECTIONS)})\(([^()]*+)\)")
_LITERAL_SHAPE = re.compile(rf"(?<=[\s,(])(?:{_ARRAY}|\((?>(?:{_ARRAY},?\s*+)+)\))\s*+(?=[{{(\w-])")
_CONSTANT = re.compile(r" constant\([^=]*+")
_TILE_SHAPE = re.compile(rf"(?<=\{{){_ARRAY}\s*+(?=devices=)")
_BARRIER = re.compile(rf",\s*+barrier={STRING}")
_GROUP_IDS = re.compile(r"replica_group_ids=\{([\d,\s]*+)\}")
_COLON_AFTER_NAME = re.compile(rf"^(HloModule\s++{NAME}):")
_SORT = re.compile(r"=([^=]*?) sort\(")
_ELEMENT_TYPE = re.compile(r"\b(\w++)\[")


def modernized(lines: list[Line]) -> list[Line]:
    """Return `lines` in today's syntax. Sorts gain the comparators that they now need."""
    comparators: dict[tuple[str, ...], str] = {}
    result = [line.with_text(_line(line.text)) for line in lines]
    for index, line in enumerate(result):
        following = result[index + 1].text if index + 1 < len(result) else ""
        if types := _sorted_without_comparator(line.text, following):
            comparators[types] = _comparator(types)
            result[index] = line.with_text(f"{line.text}, to_apply={_comparator_name(types)}")
    if comparators:
        first = next((i for i, line in enumerate(result) if line.text.rstrip().endswith("{")), 0)
        result[first:first] = [result[first].with_text(each) for each in comparators.values()]
    return result


def _line(text: str) -> str:
    if "barrier=" in text:
        text = _BARRIER.sub("", text)
    text = outside_strings(_code, _COLON_AFTER_NAME.sub(r"\1", text))
    if " iota()" in text and "iota_dimension" not in text and not text.rstrip().endswith(","):
        return text.replace(" iota()", " iota(), iota_dimension=0")
    return text


def _code(code: str) -> str:
    code = _RENAMED_WORD.sub(lambda word: _RENAMED[word[0]], code)
    if "-t" in code:
        code = _COMPARISON.sub(lambda m: f"compare({m[2]}), direction={_DIRECTIONS[m[1]]}", code)
    if "devices=" in code:
        code = _TILE_SHAPE.sub("", code)
    if "replica_group_ids" in code:
        code = _GROUP_IDS.sub(_replica_groups, code)
    if " constant(" in code:
        code = _CONSTANT.sub(lambda constant: _LITERAL_SHAPE.sub("", constant[0]), code)
    return code


def _replica_groups(ids: re.Match[str]) -> str:
    """Rewrite `replica_group_ids`, the group of each replica, as the replicas of each group."""
    groups: dict[str, list[str]] = {}
    for replica, group in enumerate(ids[1].replace(",", " ").split()):
        groups.setdefault(group, []).append(str(replica))
    listed = ",".join("{" + ",".join(replicas) + "}" for replicas in groups.values())
    return f"replica_groups={{{listed}}}"


def _sorted_without_comparator(text: str, following: str) -> tuple[str, ...]:
    """Return the element types of a one-line `sort` that has no comparator, or else `()`."""
    if " sort(" not in text or "to_apply" in text or bracket_balance(text) != 0:
        return ()
    is_whole = INSTRUCTION.search(following) or following.strip() == "}"
    sort = _SORT.search(text) if is_whole else None
    return tuple(_ELEMENT_TYPE.findall(sort[1])) if sort else ()


def _comparator_name(types: tuple[str, ...]) -> str:
    return "_".join(("ascending", *types))


def _comparator(types: tuple[str, ...]) -> str:
    """Write the comparator that a sort had until 2019: ascending in its first operand."""
    name = _comparator_name(types)
    parameters = [f"{name}.{n} = {types[n // 2]}[] parameter({n})" for n in range(2 * len(types))]
    root = f"ROOT {name}.less = pred[] compare({name}.0, {name}.1), direction=LT"
    return f"{name} {{ {' '.join(parameters)} {root} }}"
