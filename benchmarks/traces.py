"""A profile of any module, in the wire format of XLA's `xplane.proto`.

JAX could encode it, but its heap would slow every collection while the reports are timed.
"""

from hloscope import Module

_MICROSECOND = 10**6  # in picoseconds
_STATS = ("hlo_op", "hlo_module")


def trace_of(module: Module) -> bytes:
    """The profile of a GPU that runs one kernel for each instruction with a source line."""
    names = [each.name for body in module.computations for each in body.instructions if each.source]
    events = (_event(n, name, module.name) for n, name in enumerate([*names, "result"]))
    stream = _field(2, "Stream #1") + b"".join(_field(4, each) for each in events)
    tables = [_field(4, _entry(1, "kernel"))]
    tables += [_field(5, _entry(key, name)) for key, name in enumerate(_STATS, 1)]
    return _field(1, _field(2, "/device:GPU:0") + _field(3, stream) + b"".join(tables))


def _event(number: int, *stats: str) -> bytes:
    times = _field(2, number * _MICROSECOND) + _field(3, _MICROSECOND)
    named = (_field(4, _field(1, key) + _field(5, text)) for key, text in enumerate(stats, 1))
    return _field(1, 1) + times + b"".join(named)


def _entry(key: int, name: str) -> bytes:
    return _field(1, key) + _field(2, _field(2, name))


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    digits = [value >> shift & 127 for shift in range(0, value.bit_length() or 1, 7)]
    return bytes([*(digit | 128 for digit in digits[:-1]), digits[-1]])
