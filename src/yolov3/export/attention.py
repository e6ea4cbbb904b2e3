"""torch's attention layers, made fit to trace."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@contextmanager
def traceable_attention(network: nn.Module) -> Iterator[None]:
    """For a copy that is about to be traced. ONNX has no operator for the fused form that torch would pick."""
    for layer in network.modules():
        if type(layer) is nn.MultiheadAttention and layer.in_proj_weight is not None:
            layer.__class__ = _AnyLength if layer.bias_k is None and not layer.add_zero_attn else type(layer)
    fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fused)


class _AnyLength(nn.MultiheadAttention):
    """A trace of torch's own `forward` holds the length of its example, and so fits only one image size."""

    def forward(self, query: Tensor, key: Tensor, value: Tensor, *others: Any, **options: Any) -> Any:
        if others or any(options.get(mask) is not None for mask in ("attn_mask", "key_padding_mask")):
            return super().forward(query, key, value, *others, **options)
        biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        order = (0, 2, 1, 3) if self.batch_first else (1, 2, 0, 3)  # to [batch, heads, length, width]
        query, key, value = (
            _by_head(F.linear(tokens, weight, bias), self.num_heads, self.head_dim).permute(order)
            for tokens, weight, bias in zip((query, key, value), self.in_proj_weight.chunk(3), biases, strict=True)
        )
        shares = (query @ key.transpose(2, 3) * self.head_dim**-0.5).softmax(3)
        attended = self.out_proj((shares @ value).transpose(1, 2).flatten(2))
        shares = shares.mean(1) if options.get("average_attn_weights", True) else shares
        return attended if self.batch_first else attended.transpose(0, 1), shares


def _by_head(tokens: Tensor, heads: int, width: int) -> Tensor:
    """`unflatten` is what fixes the length."""
    return tokens.reshape(tokens.shape[0], -1, heads, width)
