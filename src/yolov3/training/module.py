"""The LightningModule: the network, its loss, its optimiser and its scoring."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pytorch_lightning as pl
import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor

from yolov3.components import Part, Recorded, described, instantiate, make, recipe_of
from yolov3.data.anchors import STOCK_ANCHORS
from yolov3.loss import LossOutput, YoloLoss
from yolov3.models import FPN, CoupledHead, Darknet, YOLOv3
from yolov3.models.build import Model, architecture_of, new_model
from yolov3.models.network import to_input
from yolov3.signatures import Auto
from yolov3.spec import Preprocessing
from yolov3.storage.checkpoint import checkpoint_contents, checkpoint_from, read_contents, vet
from yolov3.storage.transfer import adapted
from yolov3.structures import EvalBatch, TrainBatch
from yolov3.training.callbacks.average import WeightAverage
from yolov3.training.callbacks.following import FollowTrainer
from yolov3.training.callbacks.held_layers import HeldLayers
from yolov3.training.callbacks.monitor import TrainMonitor
from yolov3.training.optimizers import AdamW, build_optimizer
from yolov3.training.schedules import build_schedule, cosine
from yolov3.training.scoring import Found, Scored, Scoring, precision_of

IN_THE_SPEC = ("class_names", "backbone", "neck", "head", "network", "anchors", "model")
FITTED_YOLOV3 = partial(YOLOv3, width="auto")


class YoloModule(Recorded, pl.LightningModule):
    """YOLOv3, for any Trainer. By default it is Darknet-53 with the FPN neck and Darknet's loss.

    Each part is a class, a `functools.partial` of one, or a mapping with a `_target_`; the backbone and the loss may
    also be objects. Validation and checkpoints use a moving average of the weights, which becomes the weights when
    `fit` ends.

    Args:
        class_names: The data's classes, in order.
        backbone, neck, head, network: The network's parts, and the class that joins them.
        anchors: Widths and heights in input pixels, small to large, shared out equally among the heads.
        model: A whole model to start from, such as `load_model("yolov3.weights")`, in place of those five. Its
            classes carry over by name.
        loss: Called with the heads' maps, the `Targets` and the `HeadSpec`s. The default is `YoloLoss()`.
        optimizer, schedule: `build_optimizer` and `build_schedule` say what they are given. None keeps the rate.
        ema_decay: The upper limit of the average's decay. None scores the raw weights.
        freeze_backbone_epochs: How long the backbone is held at first. "auto" is about 1,000 steps.
        freeze_to_stride: The backbone's first layers, whose maps have at most this stride, never learn. "auto" is 8
            for an input of over 320 pixels, and otherwise 0.
        refine: Train at a tenth of the rate, with the BatchNorm statistics held.

    Example:
        >>> data = DetectionData("BCCD", image_size=320, batch_size=8)
        >>> model = YoloModule(data.class_names, backbone=Darknet(width=0.25), loss=YoloLoss(lambda_xy=2.5))
        >>> pl.Trainer(max_epochs=3).fit(model, data)
    """

    def __init__(
        self,
        class_names: Sequence[str],
        *,
        backbone: Part = Darknet,
        neck: Part = FPN,
        head: Part = CoupledHead,
        network: Part = FITTED_YOLOV3,
        anchors: Any = STOCK_ANCHORS,
        model: Model | None = None,
        loss: Part | None = None,
        optimizer: Part = AdamW,
        schedule: Part | None = cosine,
        ema_decay: Annotated[float, Field(gt=0, lt=1)] | None = 0.9998,
        freeze_backbone_epochs: Auto | NonNegativeInt = 0,
        freeze_to_stride: Auto | Literal[0, 2, 4, 8, 16, 32] = 0,
        refine: bool = False,
    ) -> None:
        super().__init__()
        anchors, given = described(anchors), vars(self).pop("_arguments")  # a subclass's arguments too
        self.arguments = described({name: value for name, value in given.items() if name not in IN_THE_SPEC})

        self.loss = make(loss or YoloLoss)
        scale_x_y = getattr(self.loss, "scale_x_y", None) if loss else None
        self.is_new = model is None  # so its limits on boxes are still to be fitted to the data
        if model is None:
            architecture, size = architecture_of(network, backbone, neck, head), Preprocessing(size=(416, 416))
            model = new_model(architecture, anchors, scale_x_y or 1, class_names=class_names, preprocessing=size)
        self.network, self.spec = adapted(model, class_names, scale_x_y)
        self.network.to(memory_format=torch.channels_last)
        self.save_hyperparameters(self.arguments | {"architecture": self.spec.architecture})
        self.optimizer_recipe, self.schedule_recipe = recipe_of(optimizer), schedule and recipe_of(schedule)

        self.average, self.monitor = WeightAverage(ema_decay), TrainMonitor()
        self.held_layers = HeldLayers(freeze_backbone_epochs, freeze_to_stride, refine)
        self.latest_loss: LossOutput | None = None
        self.scored: Scored | None = None  # the latest validation or test, in full
        self.data_record: dict[str, Any] = {}  # what it was trained on, so that `eval` finds the same split

    def forward(self, images: Tensor) -> list[Tensor]:
        """uint8 [batch, height, width, 3] to each head's raw map."""
        return self.network(to_input(images))

    # Training

    def training_step(self, batch: TrainBatch, batch_idx: int) -> Tensor:
        self.latest_loss = LossOutput.of(self.loss(self(batch.images), batch.targets, self.spec.heads))
        return self.latest_loss.total

    def configure_optimizers(self) -> Any:
        optimizer = build_optimizer(self, self.held_layers.refine, **self.optimizer_recipe)
        if not self.schedule_recipe:
            return optimizer
        return {"optimizer": optimizer, "lr_scheduler": build_schedule(optimizer, self.trainer, **self.schedule_recipe)}

    def configure_callbacks(self) -> list[pl.Callback]:
        """These are callbacks so that the hooks stay free for a subclass."""
        return [FollowTrainer(), self.average, self.held_layers, self.monitor]

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """Measure the norm once, for the log and for clipping. Lightning's own clipping refuses fused optimisers."""
        parameters = [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
        self.monitor.grad_norm = torch.nn.utils.get_total_norm([p.grad for p in parameters])
        if gradient_clip_val and gradient_clip_algorithm == "value":
            torch.nn.utils.clip_grad_value_(parameters, gradient_clip_val)
        elif gradient_clip_val:
            torch.nn.utils.clip_grads_with_norm_(parameters, gradient_clip_val, self.monitor.grad_norm)

    @property
    def lr(self) -> float | None:
        """The optimiser's rate, unless it is left at that class's default. Lightning's `lr_find` sets it."""
        return self.optimizer_recipe.get("lr")

    @lr.setter
    def lr(self, rate: float) -> None:
        self.optimizer_recipe["lr"] = float(rate)
        self.arguments["optimizer"] = described(self.optimizer_recipe)

    # Scoring goes through the same back end and post-processing as `yolov3 eval`.

    def on_validation_start(self) -> None:
        self._scoring = Scoring(self, self.trainer.val_dataloaders)

    def validation_step(self, batch: EvalBatch, batch_idx: int) -> None:
        self._scoring.add(batch)

    def on_validation_epoch_end(self) -> None:
        self._log_scores("val")

    def on_test_start(self) -> None:
        self._scoring = Scoring(self, self.trainer.test_dataloaders)

    def test_step(self, batch: EvalBatch, batch_idx: int) -> None:
        self._scoring.add(batch)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test")

    def on_predict_start(self) -> None:
        self._scoring = Scoring(self, self.trainer.predict_dataloaders)

    def predict_step(self, batch: EvalBatch, batch_idx: int) -> list[Found]:
        """Each image's boxes, best first, down to the low score that validation keeps."""
        return self._scoring.found(batch)

    def on_predict_end(self) -> None:
        del self._scoring

    def _log_scores(self, stage: str) -> None:
        self.scored = vars(self).pop("_scoring").finish()
        row = {f"{stage}/{name}": value for name, value in self.scored.summary.items() if value is not None}
        exact = torch.float32 if self.device.type == "mps" else torch.float64  # Lightning would round to float32
        row[f"speed/{stage}_seconds"] = self.scored.seconds
        self.log_dict({name: torch.tensor(value, dtype=exact) for name, value in row.items()})

    # Checkpoints

    @property
    def model(self) -> Model:
        """What is scored and saved: during `fit`, the average."""
        return Model(self.average.network or self.network, self.spec)

    def model_contents(self) -> dict[str, Any]:
        """All that `Detector` and `load_from_checkpoint` read."""
        validation = self.data_record and self.data_record | {"precision": precision_of(self.trainer)}
        contents = checkpoint_contents(self.model, validation)
        contents["pytorch-lightning_version"] = pl.__version__
        weights = {f"network.{name}": tensor for name, tensor in contents["weights"].items()}  # stored only once
        return contents | {"hyper_parameters": self.arguments, "state_dict": self.state_dict() | weights}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(self.model_contents(), state_dict=checkpoint["state_dict"])

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.average.network:  # `fit` goes on, and needs the raw weights beside the average
            self.average.network.load_state_dict(checkpoint["weights"])
        else:
            weights = {f"network.{name}": tensor for name, tensor in checkpoint["weights"].items()}
            checkpoint["state_dict"] = self.state_dict() | checkpoint.get("state_dict", {}) | weights

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: str | Path,
        map_location: Any = None,
        *,
        strict: bool = True,
        trust: bool = False,
        **given: Any,
    ) -> Self:
        """With the averaged weights. `given` replaces saved arguments, and `trust` lets the file name your classes."""
        path = Path(checkpoint_path).expanduser()
        given.pop("weights_only", None)  # it always is
        model, record = checkpoint_from(contents := read_contents(path), path, trust)
        saved = {name: value for name, value in contents.get("hyper_parameters", {}).items() if name not in given}
        vet(saved, path, trust)
        parts = ("loss", "optimizer", "schedule")  # the constructor builds these
        arguments: dict[str, Any] = {"class_names": model.spec.class_names, "model": model}
        arguments |= {name: value if name in parts else instantiate(value) for name, value in saved.items()}
        module = cls(**arguments | given)
        module.data_record = record
        if module.network is model.network:
            module.on_load_checkpoint(contents)
            module.load_state_dict(contents["state_dict"], strict=strict and "loss" not in given)
        return module.to(map_location or "cpu")
