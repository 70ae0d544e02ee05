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
    "top": "tilegym.ops",
    "flashinfer": "tilegym.suites.flashinfer.cutile",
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

# Operators with routing, paging, quantisation or state.
FP8 = torch.float8_e4m3fn
FP8_STEP = 32 / 448  # An approximate division may round to the neighbouring value.


def integers(*values):
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def mixture_inputs():
    weights, chosen = R(9, 4).softmax(-1).topk(2)
    return (
        R(9, 128, dtype=HALF),
        R(4, 256, 128, dtype=HALF) / 8,
        R(4, 128, 128, dtype=HALF) / 8,
        weights,
        chosen,
    )


def mixture(x, up, down, weights, chosen):
    gate, value = torch.einsum("th,tkih->tki", x, up[chosen]).chunk(2, -1)
    return torch.einsum("tki,tkhi,tk->th", F.silu(gate) * value, down[chosen], weights)


def state_space_inputs():
    x, b, c = R(1, 128, 4, 64, dtype=HALF), R(1, 128, 1, 64, dtype=HALF), R(1, 128, 1, 64, dtype=HALF)
    return x, -R(4).abs(), b, c, R(4), R(1, 128, 4).abs() / 8, R(1, 4, 64, 64)


def state_space(x, a, b, c, d, dt, state):
    outputs = []
    for step in range(x.shape[1]):
        rate = dt[:, step, :, None, None]
        state = state * (rate * a[:, None, None]).exp() + rate * x[:, step, :, :, None] * b[:, step, :, None]
        outputs.append((state * c[:, step, :, None]).sum(-1) + d[:, None] * x[:, step])
    return torch.stack(outputs, 1), state


def scaled_inputs():
    return R(70, 256, dtype=FP8), R(256, 256, dtype=FP8), R(70, 2).abs(), R(2, 2).abs()


def scaled_product(a, b, a_scale, b_scale):
    b_scale = b_scale.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return (a * a_scale.repeat_interleave(128, 1)) @ (b * b_scale).T


def quantised(x):
    scales = x.view(len(x), -1, 128).abs().amax(-1) / 448
    return (x / scales.repeat_interleave(128, 1)).to(FP8), scales


def nearest_fp4(x):
    """Groups of 16 share an fp8 scale. Gives the codes, two to a byte."""
    groups = x.view(len(x), -1, 16)
    scaled = (groups / (groups.abs().amax(-1, True) / 6).to(FP8).float()).view_as(x)
    codes = torch.bucketize(scaled.abs(), torch.tensor([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5], device="cuda"))
    codes += 8 * (scaled < 0)
    return codes[:, ::2] + 16 * codes[:, 1::2]


def paged_inputs():
    pages = integers(5, 2, 0, 1, 4, 3).view(2, 3)
    return R(2, 4, 64, dtype=HALF), *(R(6, 32, 2, 64, dtype=HALF) for _ in "kv"), integers(70, 33), pages


def paged_decode(q, k, v, lengths, pages):
    def sequence(cache, index):
        return cache[pages[index]].flatten(0, 1)[: lengths[index]].transpose(0, 1)[None]

    outputs = [attention(q[i, None, :, None], sequence(k, i), sequence(v, i), False) for i in range(len(q))]
    return torch.cat(outputs)[:, :, 0]


def ragged_prefill(q, k, v):
    parts = zip(*(each.transpose(0, 1)[None].split([90, 40], 2) for each in (q, k, v)), strict=True)
    return torch.cat([attention(*part) for part in parts], 2)[0].transpose(0, 1)


def neighbourhood(q, k, v):
    places = torch.arange(q.shape[2], device="cuda")
    return F.scaled_dot_product_attention(q, k, v, (places[:, None] - places).abs() <= 3)


def latent_attention(q, k, v, q_rope, k_rope):
    return attention(torch.cat([q, q_rope], -1), torch.cat([k, k_rope.expand_as(q_rope)], -1), v)


add("top.moe_interface:fused_moe", mixture_inputs, mixture, tolerance=5e-3)
add("tilegym.mamba2:mamba2_chunk_forward", state_space_inputs, state_space, tolerance=5e-3)
add(
    "tilegym.mla:tile_mla",
    lambda: (*qkv(128, 128)(), R(1, 2, 128, 64, dtype=HALF), R(1, 1, 128, 64, dtype=HALF)),
    latent_attention,
    with_(True, 128**-0.5),
    3e-3,
)
add("tilegym.attention_variant:fmha_variant_cutile", qkv(128, 128), attention, tolerance=3e-3)
add(
    "tilegym.linear_gluact_linear:linear_gluact_linear",
    lambda: (R(70, 64, dtype=HALF), *(R(64, 64, dtype=HALF) for _ in range(3))),
    lambda x, gate, up, down: (F.silu(x @ gate.T) * (x @ up.T)) @ down.T,
    tolerance=5e-3,
)
add(
    "tilegym.fp8_quantization_matmul:w8a8_block_fp8_matmul",
    scaled_inputs,
    scaled_product,
    with_([128, 128]),
    3e-3,
)
add("tilegym.experimental.nvfp4_quantize:tile_nvfp4_quantize", lambda: (R(70, 96),), nearest_fp4, first(), 0)
add("unsloth.fp8:w8a8_block_fp8_matmul_cutile", scaled_inputs, scaled_product, with_([128, 128]), 3e-3)
add("unsloth.fp8:act_quant", lambda: (R(7, 256),), quantised, tolerance=FP8_STEP)
add(
    "unsloth.grouped_gemm:grouped_gemm_cutile",
    lambda: (G(100, 128, dtype=HALF), G(2, 128, 128, dtype=HALF), integers(70, 30)),
    lambda x, w, _: torch.cat([x[:70] @ w[0].T, x[70:] @ w[1].T]),
    with_(1),
    3e-3,
)
add(
    "suite.fused_neighborhood_attention:fused_neighborhood_attention",
    lambda: tuple(G(1, 2, 40, 32) for _ in "qkv"),
    neighbourhood,
    tolerance=5e-3,
)
add(
    "flashinfer.per_token_group_quant_8bit:per_token_group_quant_8bit",
    lambda: (R(7, 256),),
    quantised,
    with_(128),
    FP8_STEP,
)
add(
    "flashinfer.fmha_decode_bsr:decode_attention_kv_paged",
    paged_inputs,
    paged_decode,
    with_(0.125, 1.0),
    3e-3,
)
add(
    "flashinfer.fmha_prefill_bsr:prefill_attention_kv_ragged",
    lambda: tuple(R(130, 2, 128, dtype=HALF) for _ in "qkv"),
    ragged_prefill,
    lambda f, *qkv: f(*qkv, integers(90, 40), integers(90, 40), integers(0, 90), None, 128**-0.5, 1.0, 2, 90)[
        0
    ],
    3e-3,
)
add(
    "flashinfer.gemm.gemm_alpha_beta:gemm_alpha_beta",
    lambda: (R(70, 72, dtype=HALF), R(136, 72, dtype=HALF), R(70, 136, dtype=HALF)),
    lambda a, b, c: 0.5 * a @ b.T + 2 * c,
    with_(alpha=0.5, beta=2.0),
    3e-3,
)
add(
    "flashinfer.gemm.ragged_bmm:ragged_bmm",
    lambda: (R(200, 64, dtype=HALF), R(2, 128, 64, dtype=HALF), integers(0, 128, 200)),
    lambda a, b, _: torch.cat([a[:128] @ b[0].T, a[128:] @ b[1].T]),
    with_(128),
    3e-3,
)
