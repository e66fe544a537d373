"""The stages that are timed. Each builds a fresh analysis and forces its whole answer."""

import hloscope
from hloscope import Module


def call_graph(module: Module) -> object:
    return hloscope.CallGraph(module)  # with contexts and depths


def domains(module: Module) -> object:
    return hloscope.DomainMap(module).domains


def dataflow(module: Module, *, ssa: bool = False) -> object:
    flow = hloscope.Dataflow(module, ssa=ssa)
    for value in flow.values:
        _ = value.positions, value.uses
    return flow


def ssa_dataflow(module: Module) -> object:
    return dataflow(module, ssa=True)


def liveness(module: Module) -> object:
    return hloscope.Liveness(module).dead_positions()


def xla_liveness(module: Module) -> object:
    return hloscope.Liveness(module, rules="xla").dead_positions()


def aliasing(module: Module) -> object:
    return hloscope.Aliasing(module).buffers


def verifier(module: Module) -> object:
    return hloscope.problems(module)


def cost(module: Module) -> object:
    return hloscope.CostAnalysis(module).total


def xla_cost(module: Module) -> object:
    return hloscope.CostAnalysis(module, rules="xla").total


def reachability(module: Module) -> None:
    for computation in module.computations:
        hloscope.Reachability(computation)
