"""Which backend and which device the networks run on."""

import ctypes
import os
import sys
from collections.abc import Iterable
from typing import Literal

from feedback.extras import import_extra
from feedback.networks.runtimes.quiet import import_tensorflow, silenced
from feedback.settings import InputError


def backend() -> str:
    """The Keras backend: that of a Keras already imported, else `KERAS_BACKEND`, else TensorFlow."""
    if hasattr(keras := sys.modules.get("keras"), "config"):
        return str(keras.config.backend())  # type: ignore[union-attr]
    return os.environ.get("KERAS_BACKEND") or "tensorflow"


def _driver_sees_a_card() -> bool:
    """Asks the NVIDIA driver, which takes milliseconds where importing a backend takes seconds."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return bool(driver.cuInit(0) == 0)


def _torch_gpu() -> str | None:
    torch = import_extra("torch", "torch")
    return str(torch.cuda.get_device_name()) if torch.cuda.is_available() else None


def _backend_gpu() -> str | None:
    if backend() == "jax":
        with silenced():
            import jax

            return next((str(card.device_kind) for card in jax.devices() if card.platform == "gpu"), None)
    if backend() == "torch":
        return _torch_gpu()
    config = import_tensorflow().config
    for card in config.get_visible_devices("GPU"):
        return str(config.experimental.get_device_details(card).get("device_name", card.name))
    return None


def gpu(library: str = "keras") -> str | None:
    """The name of the GPU that the networks of "keras" or "torch" run on, or None on the CPU."""
    if os.environ.get("LINKSIM_DEVICE") == "cpu" or not _driver_sees_a_card():
        return None
    return _torch_gpu() if library == "torch" else _backend_gpu()


def select(choice: Literal["auto", "cpu", "gpu"], codecs: Iterable[type] = ()) -> str:
    """Chooses the device for this process and those that it starts, and describes it.

    Only the libraries that the codecs' classes name as `network_library` are asked, or else Keras.
    """
    if choice not in ("auto", "cpu", "gpu"):
        raise InputError(f'there is no device {choice!r}; use "auto", "cpu" or "gpu"')
    os.environ["LINKSIM_DEVICE"] = choice
    libraries = {cls.network_library for cls in codecs if hasattr(cls, "network_library")} or {"keras"}
    return "; ".join(_described(library, choice) for library in sorted(libraries))


def _described(library: str, choice: str) -> str:
    name, runtime = gpu(library), "torch" if library == "torch" else backend()
    if choice == "gpu" and name is None:
        if _driver_sees_a_card():
            raise InputError(
                f"there is a GPU, but {runtime} cannot use it; install its CUDA build "
                '(for TensorFlow, pip install "csi-linksim[gpu]") or choose the device "cpu"'
            )
        raise InputError(
            'a GPU was asked for, but no NVIDIA card is visible; choose the device "auto" or "cpu"'
        )
    return f"gpu: {name} ({runtime})" if name else f"cpu ({runtime})"
