"""FISTA-Net's weights and costs, known without loading Keras."""

FEATURES, SQUEEZED = 16, 4
PATCH = 3 * 3 * 2
"""The real values that a 3×3 convolution reads of a complex image."""
CONVOLUTIONS = ("r", "s1", "s2", "s1_inverse", "s2_inverse", "d")
PAPER_STAGES = 20
FINE_STAGES = 10
"""The default on an oversampled grid, where a stage does more and costs more."""


def stage_shapes() -> dict[str, tuple[int, ...]]:
    """One stage's weights. Kernels are [input, output], with a 3×3 kernel's taps beside its 2 channels."""
    square = (FEATURES, FEATURES)
    papers = {
        "momentum": (),
        "step": (),
        "r": (PATCH, FEATURES),
        "s1": square,
        "s2": square,
        "s1_inverse": square,
        "s2_inverse": square,
        "d": (FEATURES, PATCH),
        "squeeze": (FEATURES, SQUEEZED),
        "squeeze_bias": (SQUEEZED,),
        "excite": (SQUEEZED, FEATURES),
        "excite_bias": (FEATURES,),
    }
    ours = {"damping": (), "squeeze_noise": (SQUEEZED,), "excite_noise": (FEATURES,), "ceiling": (FEATURES,)}
    return papers | ours


def folded_shapes() -> dict[str, tuple[int, ...]]:
    """One stage's weights as it runs, with each pair of adjacent linear layers multiplied out."""
    shapes = stage_shapes()
    r, _, s2, s1_inverse, _, d = map(shapes.pop, CONVOLUTIONS)
    return shapes | {"analysis": r, "transform": s2, "inverse": s1_inverse, "synthesis": d}


def stage_macc(reals: int, values: int) -> int:
    """As the paper's Table I counts: the gradient step's products, six unfolded convolutions and ST-Net."""
    return (
        2 * reals * values + reals // 2 * (2 * PATCH * FEATURES + 4 * FEATURES**2) + 2 * FEATURES * SQUEEZED
    )


def folded_stage_macc(reals: int, values: int) -> int:
    """What is computed: the same, less the two 1×1 convolutions that fold into their neighbours."""
    return stage_macc(reals, values) - reals // 2 * 2 * FEATURES**2
