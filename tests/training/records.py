"""Reading back what a run wrote."""

import json
import struct
import time

import psutil
import torch
from wandb.proto.wandb_internal_pb2 import Record

from tests.support import eventually, read_rows

BLOCK, HEADER = 32768, 7


def wandb_records(file):
    """An offline run is a LevelDB log of protobuf records."""
    data, position, pending = file.read_bytes(), HEADER, b""
    while position + HEADER <= len(data):
        if (left := BLOCK - position % BLOCK) < HEADER:
            position += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        pending += data[position + HEADER : position + HEADER + length]
        position += HEADER + length
        if kind in (1, 4) and position <= len(data):
            yield Record.FromString(pending)
            pending = b""


def wandb_files(folder):
    return sorted(folder.path.glob("wandb/offline-run-*/run-*.wandb"))


def values_of(items):
    return {".".join(item.nested_key) or item.key: json.loads(item.value_json) for item in items}


def assert_same_run(one, other):
    """The same bits in the weights, their average and the optimiser, and the same logs apart from timings."""
    for name, keys in (("last", ["state_dict", "weights", "optimizer_states"]), ("best", ["weights"])):
        a, b = (torch.load(getattr(folder, name), weights_only=True) for folder in (one, other))
        for key in keys:
            a_part, b_part = (saved[key][0]["state"] if key == "optimizer_states" else saved[key] for saved in (a, b))
            torch.testing.assert_close(a_part, b_part, rtol=0, atol=0)
    a, b = ({k: v for k, v in f.read_summary().items() if k.startswith(("val/", "best/"))} for f in (one, other))
    assert a == b
    a, b = (
        [{k: float(v) for k, v in row.items() if v and not k.startswith("speed/")} for row in read_rows(folder.metrics)]
        for folder in (one, other)
    )
    torch.testing.assert_close(a, b, rtol=1e-5, atol=0)  # ranks' partial sums are pooled in a checkpoint


def wait_for(path, process):
    eventually(lambda: path.exists() or process.poll() is not None, 300)
    assert path.exists(), process.kill() or process.communicate()[0]
    time.sleep(0.2)


def assert_gone(processes):
    assert processes
    assert eventually(lambda: not any(map(_alive, processes)), 30), list(filter(_alive, processes))


def _alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
