"""Choosing the device and the number format, and the allocator setting that the fast path needs."""

import ctypes
import platform

import torch

from yolov3.errors import UserError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def pick_device(name: str = "auto") -> torch.device:
    """Tries one small operation, since a GPU can be listed and still be too old for this build of torch."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.ones(1, device=name).add_(1).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).strip().splitlines()[0]
        if not (name.startswith("cuda") and int(name[5:] if name[5:].isdigit() else 0) < torch.cuda.device_count()):
            raise UserError(f"Device {name!r} cannot be used here; try cpu. ({cause})") from error
        raise UserError(
            f"There is a GPU, but torch {torch.__version__} (built for CUDA {torch.version.cuda}) cannot use it: "
            f"{cause}\nUsually the driver or the card is too old for this build. There are two ways out:\n"
            "  Update the driver, or install a torch built for an older CUDA: https://pytorch.org/get-started\n"
            "  Or use the CPU: add trainer.accelerator=cpu (--device cpu), or set CUDA_VISIBLE_DEVICES= to nothing."
        ) from error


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
