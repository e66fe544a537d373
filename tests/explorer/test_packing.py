import json

from hloscope.explorer.packing import json_of


def test_a_section_is_written_as_the_library_writes_it():
    numbers = [0, -1, 9, 10, -10, 12345, 1 << 53, *range(200)]
    section = {
        "numbers": numbers,
        "nested": {'a "key"': numbers, 3: {}, "é": [[1], None, 1.5]},
        "huge": [*numbers, 1 << 70],
        "flags": [*numbers, True],
        "mixed": [*numbers, "text"],
        "long": dict.fromkeys(range(300), 1),
        "empty": [],
    }
    assert json_of(section) == json.dumps(section, separators=(",", ":"))
