"""Bringing stored files of format 1 up to the present one. They are changed in memory only."""

from collections.abc import Callable
from typing import Any

OPTIMIZERS = {"sgd": "torch.optim.SGD", "adamw": "yolov3.training.AdamW", "muon": "yolov3.training.Muon"}
REFINING_RATE = 0.1


def upgraded_config(config: dict[str, Any], train_images: Callable[[], int | None]) -> dict[str, Any]:
    """A run's config.yaml. Format 1 named a class only for the backbone, the assigner, transforms and callbacks.

    Its automatic length was half as long for a pretrained start, so that is settled here.
    """
    if "module" in config or "name" not in config.get("optimizer", {}):
        return config
    built, loggers = not config["weights"], config["logger"]
    targets = {
        "module": "yolov3.YoloModule",
        "data": "yolov3.DetectionData",
        "augment": "yolov3.data.augment.settings.AugmentSettings",
        "loss": "yolov3.loss.YoloLoss",
        "optimizer": OPTIMIZERS[config["optimizer"].pop("name")],
        "schedule": f"yolov3.training.{config['schedule'].pop('name')}",
        "trainer": "yolov3.training.Trainer",
    }
    if built:
        targets |= {"model": "yolov3.models.YOLOv3", "neck": "yolov3.models.FPN", "head": "yolov3.models.CoupledHead"}
    config = {"neck": None, "head": None} | config | {"cpu_kernels": True, "freeze_to_stride": 0}
    config |= {key: {"_target_": target} | (config.get(key) or {}) for key, target in targets.items()}
    config["data"] |= {"encoding": "utf-8", "unlabelled": "background", "backgrounds": None, "test": None}
    config["augment"]["rare_below"], trainer = 0, config["trainer"]
    is_automatic = trainer["max_epochs"] == "auto" and trainer["max_steps"] < 0
    if is_automatic and (not built or config["backbone"].get("pretrained")) and (images := train_images()):
        trainer["max_epochs"] = max(12, min(300, round(360 / images ** (2 / 3))))
    if config["postprocess"].get("diou_beta") is None:
        config["postprocess"].pop("diou_beta", None)
    config["logger"] = {
        "wandb": loggers["wandb"] and {"_target_": "yolov3.training.WandbLogger"} | loggers["wandb"],
        "tensorboard": {"_target_": "yolov3.training.TensorBoardLogger"} if loggers["tensorboard"] else None,
    }
    return config


def upgraded_checkpoint(contents: dict[str, Any]) -> dict[str, Any]:
    architecture = contents["spec"]["architecture"]
    if architecture.get("_target_") == "yolov3.darknet.CfgNetwork":
        architecture["_target_"] = "yolov3.storage.darknet.CfgNetwork"
    refine = contents.pop("refining", False)
    contents.setdefault("pytorch-lightning_version", "2.6.0")
    contents["hyper_parameters"] = {"refine": refine}
    if "optimizer_states" not in contents:  # best.ckpt
        return contents
    if refine:  # the lower rate was the schedule's business, and is now the optimiser's
        schedule = contents["lr_schedulers"][0]
        schedule["base_lrs"] = [REFINING_RATE * rate for rate in schedule["base_lrs"]]
    monitor = contents["callbacks"]["TrainMonitor"]
    if monitor["_batches"]:  # the loss's terms, then four counts; the total now follows them
        sums = monitor["sums"].tolist()
        monitor["sums"] = monitor["sums"].new_tensor([*sums, sum(sums[:-4])])
    return contents
