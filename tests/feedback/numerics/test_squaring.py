import os
import subprocess
import sys

PROGRAM = """
import numpy as np
from feedback.numerics.squaring import strongest_by_squaring

h = np.random.default_rng(0).standard_normal((200, 16, 32), np.float32).view(np.complex64)
vectors, values = strongest_by_squaring(h @ h.conj().swapaxes(1, 2), 1)
print(vectors.tobytes().hex(), values.tobytes().hex())
"""


def test_freshly_compiled_and_cached_code_give_the_same_bits(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiled, cached = (
        subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment) for _ in "12"
    )
    assert list(tmp_path.rglob("*.nbc"))
    assert compiled == cached
