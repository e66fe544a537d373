"""The causes that a copy can have."""

from __future__ import annotations

from enum import StrEnum


class CopyCause(StrEnum):
    """Why a copy is there. The values are the names that reports use."""

    LAYOUT = "layout"
    MEMORY_SPACE = "memory-space"
    PREFETCH = "prefetch"
    EVICTION = "eviction"
    NOT_DONATED = "not-donated"
    CONFLICT = "read-write-conflict"
    OWN_OPERAND = "own-operand"
    LOOP_STATE = "loop-state"
    DONATED_ELSEWHERE = "donated-elsewhere"
    CONSTANT = "constant"
    DUPLICATE = "duplicate"
    BRANCH = "branch"
    SHARDING_CONSTRAINT = "sharding-constraint"
    UNKNOWN = "unknown"
