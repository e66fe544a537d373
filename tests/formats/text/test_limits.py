"""Text at each stated limit is read, and text past it is refused."""

import pytest
from support.protos import proto_of

import hloscope
from hloscope import EditError, HloError, ParseError, edits, loads

BOTH_MODES = pytest.mark.parametrize("strict", [False, True], ids=["lenient", "strict"])
CUSTOM_CALL = 'x = f32[] custom-call(), custom_call_target="f"'


def module(*lines, header=""):
    return f"HloModule m{header}\nENTRY main {{\n" + "\n".join(lines) + "\n}"


def nested(depth, core, brackets="()"):
    return brackets[0] * depth + core + brackets[1] * depth


def ones(rank):
    return f"f32[{','.join('1' * rank)}]"


def in_header(depth):
    shape = nested(depth, "f32[8]{0:T(8)}")
    layout = f", entry_computation_layout={{({shape})->f32[]}}"
    return module(
        f"x = {nested(min(depth, 100), 'f32[8]')} parameter(0)",
        "y = f32[] constant(0)",
        header=layout,
    )


def left_out(*lines):
    return module("t0 = f32[] parameter(0)", *lines)


NESTED = {
    "shape": lambda n: module(f"x = {nested(n, 'f32[8]{0:T(8)}')} parameter(0)"),
    "inferred shape": lambda n: left_out(*[f"t{i + 1} = tuple(t{i})" for i in range(min(n, 200))]),
    "array literal": lambda n: module(f"x = {ones(min(n, 200))} constant({nested(n, '1', '{}')})"),
    "tuple literal": lambda n: module(f"x = {nested(100, 'f32[]')} constant({nested(n, '1')})"),
}
IN_ATTRIBUTES = {
    "header": in_header,
    "literal": lambda n: module(f"{CUSTOM_CALL}, literal={nested(n, 'f32[] 1')}"),
    "origin": lambda n: module(f"{CUSTOM_CALL}, origin={{{nested(n, '{}')}}}"),
    "JSON": lambda n: module(f'{CUSTOM_CALL}, backend_config={{"a":{nested(n, "1", "[]")}}}'),
}


@BOTH_MODES
@pytest.mark.parametrize("kind", [*NESTED, *IN_ATTRIBUTES])
def test_nesting_at_the_limit_is_read_and_printed(kind, strict):
    read = loads((NESTED | IN_ATTRIBUTES)[kind](100), strict=strict)
    hloscope.verify(read)
    assert hloscope.dumps(loads(hloscope.dumps(read), strict=strict)) == hloscope.dumps(read)


@BOTH_MODES
@pytest.mark.parametrize(
    ("kind", "depth"),
    [*[(kind, 101) for kind in NESTED], *[(kind, 5000) for kind in NESTED | IN_ATTRIBUTES]],
)
def test_deeper_nesting_is_refused(kind, depth, strict):
    with pytest.raises(ParseError, match="at most 100 deep"):
        loads((NESTED | IN_ATTRIBUTES)[kind](depth), strict=strict)


@BOTH_MODES
@pytest.mark.parametrize("key", ["sharding", "metadata", "replica_groups", "from_a_newer_xla"])
def test_no_attribute_nests_without_bound(key, strict):
    with pytest.raises(ParseError, match="at most 100 deep"):
        loads(module(f"{CUSTOM_CALL}, {key}={nested(5000, '', '{}')}"), strict=strict)


DOUBLINGS = [f"t{i + 1} = tuple(t{i}, t{i})" for i in range(20)]
TOO_LARGE = {
    "inline instructions": (left_out(f"x = {'f32[] abs(' * 52}t0{')' * 52}"), "50 deep"),
    "inline computations": (
        module(f"{'x = f32[] call(), to_apply={ ' * 51}x = f32[] constant(0){' }' * 51}"),
        "50 deep",
    ),
    "elements": (module(f"x = f32[{2**32},{2**31}] parameter(0)"), "64 bits"),
    "a dimension of an empty array": (module(f"x = f32[0,{2**63}] parameter(0)"), "64 bits"),
    "one inferred tuple": (left_out(*DOUBLINGS), "50,000 tuple elements"),
    "all inferred tuples": (
        left_out(*DOUBLINGS[:13], *[f"copy{i} = copy(t13)" for i in range(70)]),
        "1,000,000 tuple elements",
    ),
}


@BOTH_MODES
@pytest.mark.parametrize("kind", TOO_LARGE)
def test_too_much_is_refused(kind, strict):
    text, message = TOO_LARGE[kind]
    with pytest.raises(ParseError, match=message):
        loads(text, strict=strict)


def test_too_many_attributes_are_refused():
    pairs = "".join(f", a{number}=1" for number in range(201))
    with pytest.raises(ParseError, match="an instruction may have at most 200"):
        loads(module(f"x = f32[] parameter(0){pairs}"))
    with pytest.raises(ParseError, match="the header may have at most 200"):
        loads(module("x = f32[] parameter(0)", header=pairs))


def test_a_proto_cannot_hold_a_literal_that_its_text_could_not():
    with pytest.raises(HloError, match="at most 100 deep"):
        loads(proto_of(module(f"x = {ones(101)} constant({nested(101, '1', '{}')})")))


def test_no_edit_nests_deeper():
    read = loads(NESTED["shape"](100))
    entry, before = read.entry, hloscope.dumps(read)
    for edit in (
        lambda: entry.add("constant", ones(101), literal=0),
        lambda: entry.root.set_attribute("origin", "{" + nested(5000, "{}") + "}"),
        lambda: edits.add_output(entry, entry.root),
        lambda: edits.add_parameter(entry, entry.root.shape),
    ):
        with pytest.raises(EditError, match=r"at most 100 deep|one value"):
            edit()
    assert hloscope.dumps(read) == before


def test_only_the_innermost_frames_of_a_stack_are_kept():
    lines = range(1, 301)
    places = "".join(f"{n} {{file_name_id=1 line={n}}}\n" for n in lines)
    frames = "".join(f"{n} {{file_location_id={n} parent_frame_id={n}}}\n" for n in lines)
    tables = f'\nFileNames 1 "f.py" FunctionNames FileLocations {places} StackFrames {frames}'
    read = loads(module("x = f32[] parameter(0), metadata={stack_frame_id=300}", header=tables))
    assert [frame.line for frame in read.entry.root.source.stack] == list(range(300, 50, -1))
