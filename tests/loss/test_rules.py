import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torchvision.ops import box_iou, complete_box_iou, sigmoid_focal_loss

from tests.support import HEADS, TERMS, settings_for, targets_of
from yolov3 import boxes
from yolov3.components import make
from yolov3.grid import flatten, grid_for
from yolov3.loss import ignore

PRESETS = ["classic", "darknet", "modern"]
SCENE = [(10, 10, 70, 55, 0), (40, 20, 100, 90, 1), (100, 4, 112, 18, 2)], [(5, 5, 125, 90, 1)]


class Loss:
    """A configured loss on the stock heads, with its terms as one table [terms, heads]."""

    def __init__(self, *overrides):
        self.criterion = make(settings_for(*overrides)["loss"])
        self.heads = [head.model_copy(update={"scale_x_y": self.criterion.scale_x_y}) for head in HEADS]

    def __call__(self, maps, targets):
        output = self.criterion(maps, targets, self.heads)
        return output._replace(terms=torch.stack(list(output.terms.values())))


def random_maps(images=2, spread=0.5):
    generator = torch.Generator().manual_seed(0)
    shapes = [(images, 24, 96 // head.stride, 128 // head.stride) for head in HEADS]
    return [(spread * torch.randn(shape, generator=generator)).requires_grad_() for shape in shapes]


def counts(output):
    return {name: float(count) for name, count in output.counts.items()}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_batch_without_objects_has_a_finite_loss_and_a_gradient_for_every_head(preset):
    maps = random_maps()
    output = Loss(f"loss={preset}")(maps, targets_of([], []))
    output.total.backward()
    assert output.total.isfinite() and output.terms.any(1).tolist() == [term == "noobj" for term in TERMS]
    assert all(m.grad.isfinite().all() and m.grad.any() for m in maps)


@pytest.mark.parametrize("preset", PRESETS)
def test_wild_logits_and_boxes_on_the_edge_stay_finite(preset):
    maps = random_maps(spread=100)
    output = Loss(f"loss={preset}")(maps, targets_of([(127.99, 95.99, 128, 96, 0)], [(0, 0, 128, 96, 1)]))
    output.total.backward()
    assert output.total.isfinite() and all(m.grad.isfinite().all() for m in maps)
    assert counts(output)["unassigned"] == 0


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("term", ["xy", "wh", "iou", "cls", "noobj"])
def test_each_weight_scales_its_own_term_alone(preset, term):
    once, thrice = (
        Loss(f"loss={preset}", f"lambda_{term}={weight}")(random_maps(), targets_of(*SCENE)).terms for weight in (1, 3)
    )
    assert once[TERMS.index(term)].sum() > 0
    once[TERMS.index(term)] *= 3
    torch.testing.assert_close(thrice, once)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_lower_ignore_threshold_spares_more_slots(preset):
    low, high = (
        Loss(f"loss={preset}", f"ignore_threshold={threshold}")(random_maps(), targets_of(*SCENE))
        for threshold in (0.3, 0.7)
    )
    assert counts(low)["ignored"] > counts(high)["ignored"]
    assert low.total < high.total


@pytest.mark.parametrize("threshold", [0, 0.3, 0.5, 1])
def test_the_ignore_rule_agrees_with_plain_iou(threshold, monkeypatch):
    monkeypatch.setitem(ignore.PAIRS_AT_ONCE, "cpu", 3100)  # two boxes at a time
    maps, targets = random_maps(), targets_of(*SCENE)
    logits, grid = flatten(maps, HEADS).detach(), grid_for(maps, HEADS)
    spared = ignore.by_predicted_box(logits, targets, grid, torch.zeros(2, len(grid), dtype=torch.bool), threshold)
    for image, scene in enumerate(SCENE):
        overlaps = box_iou(grid.slots.decode(logits[image]), torch.tensor(scene)[:, :4].float())
        assert torch.equal(spared[image], overlaps.amax(1) > threshold)


def test_of_two_boxes_in_one_slot_the_later_is_learnt_with_both_classes():
    first, second = (34, 34, 94, 78, 0), (36, 36, 98, 82, 2)  # both suit the 62x45 anchor in one cell
    gradients = {}
    for name, scene in {"both": [first, second], "later": [second]}.items():
        maps = random_maps(1)
        output = Loss("loss=darknet", "ignore_threshold=1")(maps, targets_of(scene))
        output.total.backward()
        gradients[name] = maps[1].grad[0, 8:16, 3, 4]
        assert counts(output)["positives"] == 1 and counts(output)["unassigned"] == len(scene) - 1
    assert torch.equal(gradients["both"][:5], gradients["later"][:5])
    assert (gradients["both"][5:] < 0).tolist() == [True, False, True]


def test_modern_gives_a_contested_slot_to_the_box_it_overlaps_most_in_either_order():
    near, far = (34, 34, 94, 78, 0), (30, 30, 100, 88, 2)
    totals = [Loss("loss=modern")(random_maps(1), targets_of(scene)) for scene in ([near, far], [far, near])]
    assert 8 < counts(totals[0])["positives"] < 16  # each wants 8
    torch.testing.assert_close(totals[0].terms, totals[1].terms)


@pytest.mark.parametrize("scale_x_y", [1, 2])
def test_modern_claims_only_slots_that_can_reach_the_centre(scale_x_y):
    loss, maps, targets = Loss("loss=modern", f"scale_x_y={scale_x_y}"), random_maps(), targets_of(*SCENE)
    grid = grid_for(maps, loss.heads)
    claims = loss.criterion.assigner(flatten(maps, loss.heads).detach(), targets, grid)
    xy, _ = grid.slots.at(claims.clamp(min=0)).encode(targets.xyxy[:, :, None])
    assert (claims >= 0).any(2).tolist() == (targets.labels >= 0).tolist()
    assert ((xy >= 0) & (xy <= 1))[claims >= 0].all()


@pytest.mark.parametrize("preset", ["darknet", "modern"])
def test_a_batch_costs_the_mean_of_its_images(preset):
    loss, maps, scenes = Loss(f"loss={preset}"), random_maps(3), [*SCENE, []]
    alone = [loss([m[i : i + 1] for m in maps], targets_of(scene)).terms for i, scene in enumerate(scenes)]
    torch.testing.assert_close(loss(maps, targets_of(*scenes)).terms, sum(alone) / 3)


def test_mixup_weights_scale_the_positive_terms():
    loss, targets = Loss("loss=darknet"), targets_of(*SCENE)
    whole, half = (loss(random_maps(), targets._replace(weights=targets.weights * w)).terms for w in (1, 0.5))
    torch.testing.assert_close(half, whole * torch.tensor([0.5] * 5 + [1])[:, None])


def test_label_smoothing_moves_the_class_targets():
    maps = random_maps(1, spread=0)
    Loss("loss=darknet", "label_smoothing=0.1")(maps, targets_of([(34, 34, 94, 78, 0)])).total.backward()
    torch.testing.assert_close(maps[1].grad[0, 13:16, 3, 4], 0.5 - torch.tensor([0.9, 0.1, 0.1]))


def test_the_loss_is_float32_under_autocast():
    loss, maps = Loss("loss=modern"), [m.detach().bfloat16() for m in random_maps()]
    with torch.autocast("cpu", torch.bfloat16):
        inside = loss(maps, targets_of(*SCENE))
    assert torch.equal(inside.terms, loss([m.float() for m in maps], targets_of(*SCENE)).terms)


@pytest.mark.parametrize("preset", PRESETS)
def test_no_operation_would_make_the_host_wait_for_a_gpu(preset):
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            name = operation.overloadpacket.__name__
            masked = name.startswith("index") and isinstance(args[1], list | tuple)
            masked = masked and any(index is not None and index.dtype == torch.bool for index in args[1])
            seen.add("mask indexing" if masked else name)
            return operation(*args, **kwargs or {})

    seen, loss, maps, targets = set(), Loss(f"loss={preset}"), random_maps(), targets_of(*SCENE)
    loss(maps, targets)  # builds the grid, once for each input size
    with Recorder():
        loss(maps, targets).total.backward()
    assert "gather" in seen
    assert not seen & {"_local_scalar_dense", "nonzero", "masked_select", "mask indexing", "lift_fresh", "_unique2"}


def test_complete_iou_agrees_with_torchvision():
    corners = torch.rand(2, 50, 2, 2, generator=torch.Generator().manual_seed(0)).mul(300).sort(2).values
    a, b = corners.flatten(2)
    torch.testing.assert_close(boxes.complete_iou(a, b), complete_box_iou(a, b).diagonal(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("gamma", [0, 0.5, 2])
def test_the_focal_term_agrees_with_torchvision(gamma):
    loss = Loss("loss=focal", f"loss.terms.focal.gamma={gamma}", "objectness=one", "lambda_noobj=0.5", "lambda_conf=2")
    maps, targets = random_maps(spread=2), targets_of(*SCENE)
    logits = flatten(maps, loss.heads)
    match = loss.criterion.match(logits, targets, grid_for(maps, loss.heads))
    each = sigmoid_focal_loss(logits[..., 4], match.positive.float(), alpha=-1, gamma=gamma)
    terms = loss.criterion(maps, targets, loss.heads).terms
    assert terms.keys() == {"xy", "wh", "iou", "cls", "focal"}
    torch.testing.assert_close(
        terms["focal"].sum(), 2 * (each[match.positive].sum() + each[~match.spared].sum() / 2) / 2
    )
