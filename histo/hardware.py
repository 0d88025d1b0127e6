"""What this machine can compute with. Asking does not import torch unless it has a GPU."""

import ctypes
import os

from labels.core.errors import UsageError


def cpu_count() -> int:
    """The cores that this process may use, which a scheduler may have narrowed."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def gpu_count() -> int:
    """The CUDA devices that torch can use."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count()


def find_devices(device: str = "auto") -> list[str]:
    """The torch devices that `auto`, `cpu`, `cuda` (every GPU) or `cuda:N` stands for."""
    if device == "cpu":
        return ["cpu"]
    gpus = [f"cuda:{index}" for index in range(gpu_count())]
    if device == "auto" or (device == "cuda" and gpus):
        return gpus or ["cpu"]
    if device in gpus:
        return [device]
    raise UsageError(f"There is no device {device} here. Choose from: {', '.join(['cpu', *gpus])}.")
