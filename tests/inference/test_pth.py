"""State dicts in the layouts of BobLiu20/YOLOv3_PyTorch and bubbliiiing/yolo3-pytorch."""

import pytest
import torch
from torch.nn import functional as F

from tests.inference.models import raw_outputs
from tests.support import settings_for
from yolov3.components import instantiate
from yolov3.errors import UserError
from yolov3.inference.loading import load_backbone_file, load_model
from yolov3.models import Darknet

UNITS = (1, 1, 2, 1, 1)
LAYOUTS = {
    "bob": ("module.", "embedding{}", "embedding{}.conv_out", "embedding{}_cbl"),
    "bubbliiiing": ("", "last_layer{}", "last_layer{}.6", "last_layer{}_conv"),
}


class Foreign:
    """Their network as plain functions, which draw each tensor under its name as it is first used."""

    def __init__(self, layout):
        self.prefix, self.head, self.output, self.lateral = LAYOUTS[layout]
        self.state = {}

    def tensor(self, name, low, high, *shape):
        return self.state.setdefault(self.prefix + name, torch.empty(shape).uniform_(low, high))

    def block(self, x, conv, norm, outputs, kernel, stride=1):
        bound = (3 / x.shape[1] / kernel**2) ** 0.5
        weight = self.tensor(f"{conv}.weight", -bound, bound, outputs, x.shape[1], kernel, kernel)
        spans = {"running_mean": (-0.1, 0.1), "running_var": (0.5, 1.5), "weight": (1, 1.5), "bias": (-0.1, 0.1)}
        statistics = [self.tensor(f"{norm}.{key}", *span, outputs) for key, span in spans.items()]
        return F.leaky_relu(F.batch_norm(F.conv2d(x, weight, None, stride, kernel // 2), *statistics), 0.1)

    def backbone(self, x):
        x, maps = self.block(x, "backbone.conv1", "backbone.bn1", 32, 3), []
        for stage, units in enumerate(UNITS, 1):
            name, c = f"backbone.layer{stage}", 32 << stage
            x = self.block(x, f"{name}.ds_conv", f"{name}.ds_bn", c, 3, stride=2)
            for unit in (f"{name}.residual_{index}" for index in range(units)):
                squeezed = self.block(x, f"{unit}.conv1", f"{unit}.bn1", c // 2, 1)
                x = x + self.block(squeezed, f"{unit}.conv2", f"{unit}.bn2", c, 3)
            maps.append(x)
        return maps[-3:]

    def __call__(self, images):
        outputs, branch = [], None
        for level, x in enumerate(self.backbone(images)[::-1]):
            c, head, lateral, output = 512 >> level, *(n.format(level) for n in (self.head, self.lateral, self.output))
            if level:
                branch = self.block(branch, f"{lateral}.conv", f"{lateral}.bn", c, 1)
                x = torch.cat([F.interpolate(branch, scale_factor=2), x], 1)
            for index, shape in enumerate([(c, 1), (2 * c, 3)] * 3):
                branch, x = x, self.block(x, f"{head}.{index}.conv", f"{head}.{index}.bn", *shape)
            weight = self.tensor(f"{output}.weight", -0.1, 0.1, 75, 2 * c, 1, 1)
            outputs.append(F.conv2d(x, weight, self.tensor(f"{output}.bias", -1, 1, 75)))
        return outputs


@pytest.fixture(scope="module", params=LAYOUTS)
def foreign(request):
    torch.manual_seed(0)
    network = Foreign(request.param)
    return network, network(torch.rand(2, 3, 64, 96, generator=torch.Generator().manual_seed(1)))


@pytest.fixture
def path(tmp_path):
    yield tmp_path / "model.pth"
    (tmp_path / "model.pth").unlink()


def test_a_whole_model_gives_the_same_outputs(foreign, path):
    network, expected = foreign
    torch.save(dict(sorted(network.state.items())) | {"backbone.bn1.num_batches_tracked": torch.tensor(5)}, path)
    model = load_model(path)
    torch.testing.assert_close(raw_outputs(model), expected, atol=1e-3, rtol=1e-3)
    assert (model.spec.class_names[14], model.spec.preprocessing.resize) == ("person", "stretch")

    torch.save(network.state | {"attention.weight": torch.ones(1)}, path)
    with pytest.raises(UserError, match=r"such as attention\.weight"):
        load_model(path)


def test_a_backbone_loads_alone_but_is_not_a_detector(foreign, path):
    network, images = foreign[0], torch.rand(1, 3, 32, 32)
    torch.save({key.split("backbone.")[1]: value for key, value in network.state.items() if "backbone" in key}, path)
    backbone = Darknet(UNITS).eval()
    load_backbone_file(backbone, path)
    torch.testing.assert_close(backbone(images), network.backbone(images), atol=1e-3, rtol=1e-3)
    with pytest.raises(UserError, match=r"backbone\.pretrained"):
        load_model(path)
    with pytest.raises(UserError, match="do not fit"):
        load_backbone_file(Darknet(UNITS, width=0.125), path)
    with pytest.raises(UserError, match=r"slope=0\.1"):
        load_backbone_file(Darknet(UNITS, width=0.125, slope=0.01), path)


@pytest.mark.parametrize("mistake", ["++backbone.slope=0.01", "++backbone.normalise={mean:[0,0,0],std:[2,2,2]}"])
def test_the_advice_for_a_backbone_that_computes_otherwise_works_as_typed(foreign, path, mistake):
    def load(*overrides):
        config = settings_for("experiment=voc416", f"backbone.units={list(UNITS)}", *overrides)["backbone"]
        backbone = instantiate({key: value for key, value in config.items() if key != "pretrained"})
        load_backbone_file(backbone, path)
        return backbone.eval()

    torch.save(foreign[0].state, path)
    with pytest.raises(UserError, match="Add: ") as refusal:
        load(mistake)
    backbone, images = load(mistake, *str(refusal.value).partition("Add: ")[2].split()), torch.rand(1, 3, 32, 32)
    torch.testing.assert_close(backbone(images), foreign[0].backbone(images), atol=1e-3, rtol=1e-3)


def test_another_projects_file_is_refused(path):
    torch.save(torch.nn.Linear(2, 2).state_dict(), path)
    with pytest.raises(UserError, match="neither a yolov3 checkpoint nor"):
        load_model(path)
