"""Ways to train faster that leave the results as they are."""

from typing import Any

import pytorch_lightning as pl
import torch

from yolov3.cpu.gradients import use_depthwise_gradients, use_matrix_gradients, use_usual_gradients
from yolov3.hardware import keep_freed_memory


class Speed(pl.Callback):
    """`compile` applies `torch.compile`. `cpu_kernels` applies those of `yolov3.cpu` where they are quicker."""

    def __init__(self, *, compile: bool = False, cpu_kernels: bool = True) -> None:
        self.compile, self.cpu_kernels = compile, cpu_kernels

    def on_train_start(self, trainer: pl.Trainer, module: Any) -> None:
        keep_freed_memory()
        if self.cpu_kernels and module.device.type == "cpu":
            use_depthwise_gradients(module.network)
            if (trainer.precision, torch.backends.cpu.get_cpu_capability()) == ("32-true", "AVX2"):
                use_matrix_gradients(module.network)
        if self.compile:  # Inductor specialises convolutions to each input size, even with dynamic=True
            module.network.compile(dynamic=False)

    def on_train_end(self, trainer: pl.Trainer, module: Any) -> None:
        use_usual_gradients(module.network)
        module.network._compiled_call_impl = None  # a copy of the network would go on calling this one

    def on_exception(self, trainer: pl.Trainer, module: Any, exception: BaseException) -> None:
        self.on_train_end(trainer, module)
