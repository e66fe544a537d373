"""Random sequences of every public edit, with arguments that are plausible or plainly wrong.

A case is a number, from which a module and its edits follow. Each argument is drawn by the name of
its parameter, so a new method of the builder or a new function of `edits` is tried by itself.
"""

import inspect
import random
from collections import Counter
from functools import cache, partial
from pathlib import Path

from support import lenient_modules
from support.built_programs import program
from support.exercises import prints_what_it_reads
from support.random_modules import random_module, random_text

import hloscope
from hloscope import Builder, Computation, HloError, Instruction, edits, patterns
from hloscope.ir.opcodes import OPCODES
from hloscope.ir.verify import is_well_formed
from hloscope.ir.walks import all_instructions

EDITS_PER_CASE = 40

_MISTAKES = [None, "", "two words", "f32[", -1, 10**30, 1.5, True, b"x", [], [[1], 2], {}, {1: 2}]
_ATTRIBUTES = [
    ("sharding", "{replicated}"),
    ("sharding", "{devices=[2]<=[2]}"),
    ("frontend_attributes", {"a": "b"}),
    ("metadata", {"op_name": "f/g"}),
    ("backend_config", {"known_induction_variable": {"tuple_index": "1"}}),
    ("output_to_operand_aliasing", [((), 0, ())]),
    ("input_output_alias", [((0,), 0, (), "may-alias")]),
    ("dimensions", [0]),
    ("index", 0),
    ("index", 1),
]
_PATTERNS = ["old: _(..., x, ...)", "old: _(x)", "old: _(x: _(...), ...)", "old: tuple(x, ...)"]
_BUILDS = [name for name, each in inspect.getmembers(Builder, inspect.isfunction) if name[0] != "_"]
_NESTING = ["call", "conditional", "fusion", "map", "op", "reduce", "sort", "while_"]
_ON_INSTRUCTIONS = """add_control_predecessor clone remove_control_predecessor rename
    replace_all_uses_with replace_callee replace_operand replace_uses_with set_attribute
    set_called_computations"""


def run_case(case):
    """Make a case's edits, and return how many of each function's were made and refused."""
    rng = random.Random(case)
    module = _module(rng)
    try:
        return _edit_and_check(module, rng)
    except HloError as error:
        raise AssertionError(f"the edited module is broken: {error}") from error


def _module(rng):
    seed, kind = rng.randrange(10**6), rng.random()
    if kind < 0.3:
        module = program(seed).module
    elif kind < 0.55:
        module = lenient_modules.read_leniently(rng.choice(_fixtures()))
    elif kind < 0.8:
        module = random_module(seed, async_pairs=True, communication=True)
    else:
        change = rng.choice([lenient_modules.with_newer_syntax, lenient_modules.with_shape_errors])
        module = lenient_modules.read_leniently(change(random_text(seed), rng))
    module.is_scheduled = rng.random() < 0.3
    return module


@cache
def _fixtures():
    """The cases of the passes and the analyses, which have what random modules lack."""
    tests = Path(__file__).parents[1]
    paths = sorted([*(tests / "passes").rglob("*.hlo"), *(tests / "analysis").rglob("*.hlo")])
    return [path.read_text("utf-8") for path in paths]


def _edit_and_check(module, rng):
    outcomes = Counter()
    strangers = [*module.clone().entry.instructions[-2:], Computation("empty")]
    check = hloscope.verify if _verifies(module) else _assert_links_match_a_recount
    text = hloscope.dumps(module)
    for _ in range(EDITS_PER_CASE):
        name, edit = _Choices(module, rng, strangers).edit()
        before, revision, parts = text, module.revision, list(all_instructions(module))
        try:
            edit()
            is_made = True
        except HloError:
            is_made = False
        text = hloscope.dumps(module)
        if not is_made and name != "rewrite":  # which keeps the rewrites that came before
            assert (text, module.revision) == (before, revision), f"{edit} left a trace"
        assert text == before or module.revision > revision, f"{edit} kept the revision"
        if module.revision != revision:
            check(module)
            strangers += [each for each in parts if module.find(each.name) is not each][:1]
        outcomes[name, is_made] += 1
    _assert_links_match_a_recount(module)
    prints_what_it_reads(module)
    hloscope.problems(module)
    return outcomes


def _verifies(module):
    try:
        hloscope.verify(module)
    except HloError:
        return False
    return is_well_formed(module)


def _assert_links_match_a_recount(module):
    everything = list(all_instructions(module))
    assert len({each.name for each in everything}) == module.instruction_count == len(everything)
    uses = {(operand, user) for user in everything for operand in user.operands}
    assert uses == {(each, user) for each in everything for user in each.users}
    waits = {(earlier, each) for each in everything for earlier in each.control_predecessors}
    assert waits == {(each, later) for each in everything for later in each.control_successors}
    assert all(earlier.comes_before(later) for earlier, later in uses | waits)
    calls = Counter((i.parent, callee) for i in everything for callee in i.called_computations)
    bodies = module.computations
    assert calls == {(c, callee): count for c in bodies for callee, count in c.callees.items()}
    assert calls == {(caller, c): count for c in bodies for caller, count in c.callers.items()}


class _Choices:
    """Draws one edit, whose arguments mostly come from one computation and suit one instruction."""

    def __init__(self, module, rng, strangers):
        self.module, self.rng, self.strangers = module, rng, strangers
        self.body = rng.choice([module.entry, *module.computations])
        self.one = rng.choice(self.body.instructions)
        self.inner = []  # the parameters of the nested function that is running

    def edit(self):
        """Return the name of a function, and a call of it that has yet to be made."""
        rng, kind = self.rng, self.rng.random()
        if kind < 0.3:
            builder = Builder(self.body, like=self.one, before=rng.choice([None, self.any()]))
            function = self.method_of(builder)
        elif kind < 0.6:
            function = getattr(edits, rng.choice(edits.__all__))
        elif kind < 0.67:
            function = patterns.rewrite
        elif kind < 0.85:
            function = getattr(self.one, rng.choice(_ON_INSTRUCTIONS.split()))
        else:
            body, module = self.body, self.module
            function = rng.choice(
                [
                    *(body.add, body.remove, body.rename, body.reorder, body.replace),
                    *(module.add_computation, module.remove_computation, module.set_attribute),
                    *(module.replace_computation, self.set_root),
                ]
            )
        return function.__name__, self.bound(function)

    def set_root(self, root):
        self.body.root = root

    def method_of(self, builder):
        is_nesting = not self.inner and self.rng.random() < 0.4
        return getattr(builder, self.rng.choice(_NESTING if is_nesting else _BUILDS))

    def bound(self, function):
        rng, positional, named = self.rng, [], {}
        setting = rng.choice(_ATTRIBUTES)
        for each in inspect.signature(function).parameters.values():
            draw = partial(self.argument, function.__name__, each.name, setting)
            if each.kind is each.VAR_POSITIONAL:
                positional += [draw() for _ in range(rng.choice([0, 1, 1, 1, 2]))]
            elif each.kind is each.VAR_KEYWORD:
                named.update([setting] if rng.random() < 0.1 and setting[0] != "index" else [])
            elif each.kind is not each.KEYWORD_ONLY:
                positional.append(draw())
            elif each.default is each.empty or rng.random() < 0.2:
                named[each.name] = draw()
        named.pop("dimensions", None)  # Python refuses an argument that is given twice
        return partial(function, *positional, **named)

    def any(self):
        return self.rng.choice(self.body.instructions)

    def alike(self):
        everything = [*self.body.instructions, *self.inner * 20]
        return self.rng.choice([each for each in everything if each.shape == self.one.shape])

    def operand(self):
        if self.rng.random() < 0.15:
            return self.rng.choice([1, [1, 2], (0, self.one)])
        return self.rng.choice(self.inner or [self.alike(), self.alike(), self.any()])

    def site(self, opcode):
        sites = [each for each in all_instructions(self.module) if each.opcode == opcode]
        site = self.rng.choice(sites or [self.one])
        self.body = site.parent
        self.one = self.any()
        return site

    def nested(self, role, b, *parameters):
        """A function for the builder to trace, which may use outer values and catch an error."""
        outer, self.inner = self.inner, [*parameters, self.one]
        try:
            try:
                self.inner.append(self.bound(self.method_of(b))() if not outer else self.one)
            except HloError:
                if self.rng.random() < 0.2:
                    raise
            self.inner = [each for each in self.inner if isinstance(each, Instruction)]
            if self.rng.random() < 0.2 or role in ("function", "branches"):
                return self.operand()
            count = len(parameters) // (2 if role in ("reducer", "scatter") else 1)
            return role in ("condition", "comparator", "select") or list(parameters[:count])
        finally:
            self.inner = outer

    def rule(self):
        def meddle(b, old, x):
            if self.rng.random() < 0.8:
                return None
            self.body, self.one = old.parent, old
            other = self.alike()
            if not other.comes_before(old) and self.rng.random() < 0.95:
                other = x if x.shape == old.shape else None
            makers = [old.clone, lambda: b.copy(other), lambda: b.call(lambda _: other)]
            new = self.rng.choice(makers)() if other and not old.opcode.is_continuation else None
            return self.rng.choice([new, new, other, None])

        return patterns.Rule(self.rng.choice(_PATTERNS), meddle, effects=self.rng.random() < 0.3)

    def argument(self, function, name, setting):
        rng, one, body = self.rng, self.one, self.body
        if rng.random() < 0.04 and name not in ("entry", "once"):
            return rng.choice([*_MISTAKES, *self.strangers, body, one])
        callee = rng.choice(one.called_computations or self.module.computations)
        sizes, nested = one.shape.dimensions, partial(self.nested, name)
        some = partial(rng.sample, body.instructions, min(2, body.instruction_count))
        match function, name:
            case ("replace_callee" | "replace_computation", "old"):
                self.body = callee
                return callee
            case ("replace_callee" | "replace_computation", "new"):
                return rng.choice([body.clone(), rng.choice(self.module.computations)])
            case "replace_operand", "i":
                number = rng.randrange(one.operand_count + 1)
                self.one = (*one.operands, one)[number]
                return number
            case ("reduce" | "reduce_window", "init"):
                return 0
            case "add_computation", "computation":
                return body.clone()
            case "add_parameter", "source":
                given = {site: rng.choice(site.parent.instructions) for site in body.call_sites}
                return rng.choice([given, one.shape, rng.choice(self.module.entry.instructions)])
            case "outline", "instructions":
                start = rng.randrange(body.instruction_count)
                return body.instructions[start : start + rng.randint(1, 4)]
            case "outline", "opcode":
                return rng.choice(["call", "fusion"])
            case "reorder", "instructions":
                return sorted(body.instructions, key=lambda each: bool(each.operand_count))
            case ("add" | "clone", "operands"):
                return one.operands if rng.random() < 0.7 else some()
            case ("remove_output" | "remove_loop_state", "indices"):
                return rng.randrange(4)
            case "constant", "value":
                return rng.choice([0, 1.5, [1, 2, 3], "{1,2,3,4}"])
        match name:
            case "scope":
                return rng.choice([self.module, body])
            case "module":
                return self.module
            case "rules":
                return [self.rule() for _ in range(rng.randint(1, 2))]
            case "loop":
                return self.site("while")
            case "computation" | "into":
                return body
            case "calls" | "callees":
                return one.called_computations if rng.random() < 0.7 else [callee]
            case "function" | "condition" | "body" | "comparator" | "select":
                return nested if rng.random() < 0.8 else callee
            case "reducer" | "scatter":
                return rng.choice([nested, callee, "add", "maximum"])
            case "branches":
                return [nested, rng.choice([nested, callee])]
            case "selector":
                return rng.choice([True, 0, self.any()])
            case "new":
                return self.alike()
            case "old" | "inst":
                return one
            case "values" | "instructions" | "predecessor" | "before" | "root":
                return rng.choice([*one.control_predecessors, self.any()])
            case "users" | "except_for":
                return one.users[:1]
            case "opcode":
                return one.opcode if rng.random() < 0.6 else rng.choice(list(OPCODES))
            case "shape" | "parameter_shapes":
                return rng.choice([one.shape, one.shape, "f32[2,3]", None])
            case "attributes":
                return one.attributes
            case "literal":
                return one.literal
            case "key" | "text":
                return setting[name == "text"] if rng.random() < 0.9 else None
            case "mapping":
                return {self.any(): self.alike()}
            case "name" | "custom_call_target":
                return rng.choice([one.name, "x", "x.0"])
            case "entry" | "once":
                return rng.random() < (0.9 if name == "once" else 0.2)
            case "limit":
                return rng.choice([0, 50])
            case "element_type":
                return rng.choice(["f32", "s32", "pred", "token"])
            case "direction":
                return "LT"
            case "kind" | "fusion_kind":
                return "kLoop"
            case "dim_labels":
                return "bf_io->bf"
            case "padding":
                return [(0, 1)] * len(sizes)
            case "sizes" | "limits" | "slice_sizes" | "window":
                return rng.choice([sizes, (2, *sizes), [1] * len(sizes)])
            case "starts" | "strides":
                return [int(name == "strides")] * len(sizes)
            case "i" | "index" | "numbers" | "dimension" | "iota_dimension" | "index_vector_dim":
                return rng.randrange(3)
            case "exponent_bits" | "mantissa_bits":
                return 5
        if name.endswith(("dimensions", "_dims", "_map")):
            return rng.sample(range(len(sizes)), rng.randint(0, len(sizes)))
        return self.operand()
