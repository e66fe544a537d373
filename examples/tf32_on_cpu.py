"""See on a CPU what a GPU's TF32 matrix units will do to your numbers.

By default NVIDIA GPUs since Ampere keep 10 of the 23 mantissa bits of each float32
operand of a matrix product. This pass rounds those operands in the same way,
in whatever `jax.jit` compiles, libraries included, with no change to the model.

    python examples/tf32_on_cpu.py
"""

import jax
import numpy as np

import hloscope.jax
from hloscope import Instruction, Module

TF32 = {"exponent_bits": "8", "mantissa_bits": "10"}


def round_to_tf32(module: Module) -> Module:
    for computation in module.computations:
        for instruction in computation.instructions:
            if instruction.opcode == "dot" and not asks_for_precision(instruction):
                for number in (0, 1):
                    round_operand(instruction, number)
    return module


def asks_for_precision(dot: Instruction) -> bool:
    return "highest" in (dot.attributes.text("operand_precision") or "")


def round_operand(user: Instruction, number: int) -> None:
    operand = user.operands[number]
    if operand.shape.element_type != "f32":
        return
    fusions = [site for site in user.parent.call_sites if site.opcode == "fusion"]
    if not fusions:
        rounded = user.parent.add("reduce-precision", operand.shape, [operand], attributes=TF32)
        user.replace_operand(number, rounded)
    elif operand.parameter_number is not None:
        # A library runs this fusion and knows only its own operations, so round outside it.
        round_operand(fusions[0], operand.parameter_number)


def main() -> None:
    a, b = np.random.default_rng(0).standard_normal((2, 256, 256), np.float32)
    exact = a.astype(np.float64) @ b.astype(np.float64)
    product = jax.jit(lambda a, b: a @ b)
    print(f"float32: off by up to {np.abs(np.asarray(product(a, b)) - exact).max():.1e}")
    with hloscope.jax.register(round_to_tf32, platforms="cpu"):
        print(f"TF32:    off by up to {np.abs(np.asarray(product(a, b)) - exact).max():.1e}")


if __name__ == "__main__":
    main()
