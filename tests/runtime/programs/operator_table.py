"""Published operators, each with inputs and a reference in torch. Sizes are ragged where it allows that."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F

HALF = torch.float16


class Operator(NamedTuple):
    target: str  # module:name
    inputs: Callable
    reference: Callable
    call: Callable
    tolerance: float  # As a share of the largest expected value.


OPERATORS = {}
_PACKAGES = {
    "tilegym": "tilegym.ops.cutile",
    "suite": "tilegym.suites.liger.cutile",
    "unsloth": "tilegym.suites.unsloth.cutile",
    "liger": "liger_kernel.ops.cutile.ops",
}


def add(target, inputs, reference, call=lambda function, *inputs: function(*inputs), tolerance=1e-4):
    package, _, rest = target.partition(".")
    OPERATORS[target] = Operator(f"{_PACKAGES[package]}.{rest}", inputs, reference, call, tolerance)


def R(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda").to(dtype)


def G(*shape, dtype=torch.float32):
    return R(*shape, dtype=dtype).requires_grad_()


def labels(count, classes):
    return torch.randint(classes, (count,), device="cuda")


def rms(x, weight=1.0):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight


def layer_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias, 1e-5)


def gelu_tanh(x):
    return F.gelu(x, approximate="tanh")


def attention(q, k, v, causal=True, window=None, cap=None):
    k, v = (each.repeat_interleave(q.shape[1] // each.shape[1], 1) for each in (k, v))
    scores = q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])
    scores = cap * torch.tanh(scores / cap) if cap else scores
    behind = torch.arange(q.shape[2], device="cuda")[:, None] - torch.arange(k.shape[2], device="cuda")
    if causal:
        scores = scores.masked_fill((behind < 0) | (behind >= (window or k.shape[2])), -math.inf)
    return scores.softmax(-1) @ v


def qkv(queries, keys, make=R, key_heads=2):
    return lambda: (
        make(1, 2, queries, 64, dtype=HALF),
        *(make(1, key_heads, keys, 64, dtype=HALF) for _ in "kv"),
    )


def rope_inputs():
    angles = R(1, 9, 16).repeat(1, 1, 2)
    return R(1, 4, 9, 32), R(1, 2, 9, 32), angles.cos(), angles.sin()


def rope(q, k, cos, sin):
    return [x * cos + torch.cat([-x[..., 16:], x[..., :16]], -1) * sin for x in (q, k)]


def sparsemax(x):
    ordered = x.sort(-1, descending=True).values
    threshold = ((ordered.cumsum(-1) - 1) / torch.arange(1, x.shape[-1] + 1, device="cuda")).amax(-1, True)
    return (x - threshold).relu()


def jsd(log_q, log_p):
    log_m = ((log_p.exp() + log_q.exp()) / 2).log()
    return (log_p.exp() * (log_p - log_m) + log_q.exp() * (log_q - log_m)).sum() / 2 / len(log_p)


def log_probabilities():
    return R(6, 70).log_softmax(-1).requires_grad_(), R(6, 70).log_softmax(-1)


def poly_norm(x, weight, bias):
    return sum(weight[3 - power] * rms(x**power) for power in (1, 2, 3)) + bias


def delta_rule(q, k, v, g, beta):
    state, outputs = q.new_zeros(1, 2, 32, 32), []
    for step in range(q.shape[1]):
        state = state * g[:, step, :, None, None].exp()
        change = (v[:, step] - (state * k[:, step, :, :, None]).sum(-2)) * beta[:, step, :, None]
        state = state + k[:, step, :, :, None] * change[:, :, None]
        outputs.append((state * q[:, step, :, :, None]).sum(-2) / math.sqrt(32))
    return torch.stack(outputs, 1)


def delta_inputs():
    q, k = (F.normalize(R(1, 70, 2, 32), dim=-1) for _ in "qk")
    return q, k, R(1, 70, 2, 32), -R(1, 70, 2).abs() / 4, R(1, 70, 2).sigmoid()


def latent_inputs():
    return tuple(R(*shape, dtype=HALF) for shape in ((1, 16, 128), (1, 16, 64), (1, 128, 128), (1, 128, 64)))


def latent_decode(q, q_rope, kv, k_rope):
    return ((q @ kv.mT + q_rope @ k_rope.mT) * 0.1).softmax(-1) @ kv


def rows(count=1, make=G):
    return lambda: tuple(make(7, 100) for _ in range(count))


def normed(vectors):
    return lambda: (G(7, 100), *(G(100) for _ in range(vectors)))


def with_(*extra, **named):
    return lambda function, *inputs: function(*inputs, *extra, **named)


def first(*extra, **named):
    return lambda function, *inputs: function(*inputs, *extra, **named)[0]


# tilegym's own operators.
add("tilegym.softmax:softmax", rows(make=R), lambda x: x.softmax(-1))
add("tilegym.activation.relu:relu", rows(make=R), F.relu)
add("tilegym.activation.gelu:gelu", rows(make=R), F.gelu, tolerance=1e-3)
add(
    "tilegym.activation.geglu:geglu",
    lambda: (G(7, 128),),
    lambda x: x[:, :64] * F.gelu(x[:, 64:]),
    tolerance=1e-3,
)
add("tilegym.silu_and_mul:silu_and_mul", rows(), lambda x: F.silu(x[:, :50]) * x[:, 50:])
add("tilegym.rms_norm:rms_norm", normed(1), rms, lambda f, x, w: f(x, (100,), w, 1e-6))
add(
    "tilegym.layer_norm:layer_norm",
    lambda: (R(7, 100), R(100), R(100)),
    layer_norm,
    lambda f, x, w, b: f(x, 1, 2, w, b, 1e-5),
)
add(
    "tilegym.layer_norm_legacy:layer_norm_legacy",
    lambda: (R(7, 100), R(100), R(100)),
    layer_norm,
    lambda f, x, w, b: f(x, (100,), w, b, 1e-5),
)
add("tilegym.rope:apply_rope_base", rope_inputs, rope)
add("tilegym.transpose:transpose", lambda: (R(70, 100),), torch.t)
add(
    "tilegym.matmul:matmul",
    lambda: (R(150, 72, dtype=HALF), R(72, 136, dtype=HALF)),
    torch.mm,
    tolerance=2e-3,
)
add(
    "tilegym.bmm:bmm",
    lambda: (R(2, 70, 72, dtype=HALF), R(2, 72, 136, dtype=HALF)),
    torch.bmm,
    tolerance=2e-3,
)
add(
    "tilegym.group_gemm:group_gemm",
    lambda: tuple(R(*shape, dtype=HALF) for shape in ((70, 64), (130, 64), (64, 128), (64, 128))),
    lambda a, b, c, d: [a @ c, b @ d],
    lambda f, a, b, c, d: f([a, b], [c, d]),
    tolerance=2e-3,
)
add("tilegym.attention:tile_fmha", qkv(150, 150, key_heads=1), attention, tolerance=3e-3)
add("tilegym.attention:tile_fmha_with_backward", qkv(128, 128, G), attention, tolerance=5e-3)
add("tilegym.attention_varlen:tile_fmha_varlen", qkv(128, 128), attention, tolerance=3e-3)
add("tilegym.flash_decode:fmha_decode", qkv(1, 300), lambda *qkv: attention(*qkv, False), with_(0.125), 3e-3)
add(
    "tilegym.gemma_attention:gemma_attention_cutile",
    qkv(128, 128),
    lambda *qkv: attention(*qkv, cap=5.0),
    with_(soft_cap=5.0),
    3e-3,
)
add(
    "tilegym.gemma_attention_decode:gemma_fmha_decode",
    qkv(1, 300),
    lambda *qkv: attention(*qkv, False, cap=5.0),
    with_(soft_cap=5.0),
    3e-3,
)
add(
    "tilegym.experimental.swa_attention:tile_swa_attention",
    qkv(128, 128),
    lambda *qkv: attention(*qkv, window=40),
    with_(40),
    3e-3,
)
add("tilegym.mla_decoding:mla_decoding", latent_inputs, latent_decode, first(0.1), 3e-3)
add("tilegym.mla_decoding_split_kv:mla_decoding_split_kv", latent_inputs, latent_decode, with_(0.1), 3e-3)
add("tilegym.recurrent_gated_delta_rule:recurrent_gated_delta_rule", delta_inputs, delta_rule, first())
add("tilegym.chunk_gated_delta_rule:chunk_gated_delta_rule", delta_inputs, delta_rule, first(), 5e-3)

# tilegym's ports of other libraries' operators.
add("suite.relu_squared:relu_squared", rows(), lambda x: x.relu().square())
add(
    "suite.tvd:tvd",
    lambda: (R(6, 70).softmax(-1).requires_grad_(), R(6, 70).softmax(-1)),
    lambda p, q: (p - q).abs().sum() / 12,
)
add("suite.softmax:softmax", rows(), lambda x: x.softmax(-1))
add("suite.layer_norm:layer_norm", normed(2), layer_norm)
add(
    "suite.modulated_rms_norm:modulated_rms_norm",
    lambda: (G(7, 100), G(100), G(7, 100)),
    lambda x, w, scale: rms(x, w) * (1 + scale),
)
add(
    "unsloth.geglu:geglu_exact_forward",
    lambda: (R(2, 7, 50), R(2, 7, 50)),
    lambda a, b: F.gelu(a) * b,
    tolerance=1e-3,
)
add(
    "unsloth.geglu:geglu_approx_forward",
    lambda: (R(2, 7, 50), R(2, 7, 50)),
    lambda a, b: gelu_tanh(a) * b,
    tolerance=1e-3,
)
add("unsloth.swiglu:swiglu_fg", lambda: (R(2, 7, 50), R(2, 7, 50)), lambda a, b: F.silu(a) * b)
add("unsloth.rms_layernorm:rms_layernorm", lambda: (G(7, 100), R(100)), rms)
add("unsloth.layernorm:layernorm", lambda: (G(7, 100), R(100), R(100)), layer_norm, with_(1e-5))
add(
    "unsloth.cross_entropy_loss:cross_entropy_loss",
    lambda: (R(2, 5, 70), labels(10, 70).view(2, 5)),
    lambda x, y: F.cross_entropy(x.view(10, 70), y.view(10)),
)

# liger-kernel.
add("liger.softmax:LigerSoftmaxFunction", rows(), lambda x: x.softmax(-1))
add("liger.sparsemax:LigerSparsemaxFunction", rows(), sparsemax, with_(-1))
add("liger.swiglu:LigerSiLUMulFunction", rows(2), lambda a, b: F.silu(a) * b)
add("liger.geglu:LigerGELUMulFunction", rows(2), lambda a, b: gelu_tanh(a) * b, tolerance=1e-3)
add("liger.rms_norm:LigerRMSNormFunction", normed(1), rms, with_(1e-6))
add("liger.layer_norm:LigerLayerNormFunction", normed(2), layer_norm, with_(1e-5))
add(
    "liger.group_norm:LigerGroupNormFunction",
    lambda: (G(2, 6, 50), G(6), G(6)),
    lambda x, w, b: F.group_norm(x, 3, w, b, 1e-5),
    with_(6, 3, 1e-5),
)
add(
    "liger.fused_add_rms_norm:LigerFusedAddRMSNormFunction",
    lambda: (G(7, 100), G(7, 100), G(100)),
    lambda x, r, w: (rms(x + r, w), x + r),
    with_(1e-6),
)
add("liger.poly_norm:LigerPolyNormFunction", lambda: (G(7, 100), G(3), G(1)), poly_norm)
add(
    "liger.dyt:LigerDyTFunction",
    lambda: (G(7, 100), G(1), G(100), G(100)),
    lambda x, a, g, b: torch.tanh(a * x) * g + b,
    tolerance=1e-3,
)
add("liger.rope:LigerRopeFunction", rope_inputs, rope)
add(
    "liger.kl_div:LigerKLDivLossFunction",
    log_probabilities,
    lambda q, p: F.kl_div(q, p, reduction="batchmean", log_target=True),
    with_("batchmean", True, 1e-10),
)
add("liger.jsd:LigerJSDFunction", log_probabilities, jsd, with_(None, 0.5, -100))
add(
    "liger.cross_entropy:LigerCrossEntropyFunction",
    lambda: (G(9, 70), labels(9, 70)),
    F.cross_entropy,
    first(None),
)
add(
    "liger.fused_linear_cross_entropy:LigerFusedLinearCrossEntropyFunction",
    lambda: (G(9, 32, dtype=torch.bfloat16), G(70, 32, dtype=torch.bfloat16), labels(9, 70)),
    lambda x, w, y: F.cross_entropy(x @ w.T, y),
    first(),
    5e-2,
)
