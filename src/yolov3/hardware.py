"""Choosing the device and the number format, and the allocator setting that the fast path needs."""

import ctypes
import platform

import torch

from yolov3.errors import UserError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"Device {name!r} cannot be used here; try cpu. ({str(error).splitlines()[0]})") from error


def pick_precision(device: torch.device, name: str = "auto") -> torch.dtype:
    """`auto` is bf16 where the hardware has it natively, fp16 on older GPUs, and fp32 elsewhere."""
    if name != "auto":
        if name not in PRECISIONS:
            raise UserError(f"Precision must be auto, {', '.join(PRECISIONS)}, not {name!r}.")
        return PRECISIONS[name]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "cpu" and any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16")):
        return torch.bfloat16
    return torch.float32


def keep_freed_memory() -> None:
    """Stop glibc from returning each large activation to the kernel, only to fault it in again a step later."""
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_trim_threshold, -1)
