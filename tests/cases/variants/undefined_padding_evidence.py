"""What the body and the host show of the sizes that an unpadded load meets, without a signature."""

import cuda.tile as ct
import torch

Int = ct.Constant[int]
ZERO = ct.PaddingMode.ZERO


@ct.kernel
def nothing_shows_the_size(X, Out, T: Int):
    x = ct.load(X, (ct.bid(0),), (T,))  # expect: info undefined-padding
    ct.atomic_add(Out, (0,), ct.sum(x))


@ct.kernel
def constants_are_asserted_to_divide(X, Out, N: Int, T: Int):
    ct.static_assert(N % T == 0)
    total = 0.0
    for j in range(ct.cdiv(N, T)):
        total += ct.sum(ct.load(X, (j,), (T,)))
    ct.store(Out, (0,), total)


@ct.kernel
def a_mask_shows_that_sizes_are_ragged(X, Out, T: Int):
    x = ct.load(X, (ct.bid(0), 0), (1, T))  # expect: undefined-padding
    valid = ct.arange(T, dtype=ct.int32)[None, :] < X.shape[1]
    ct.store(Out, (ct.bid(0),), ct.sum(x * valid, axis=1))


@ct.kernel
def the_other_factor_shows_that_sizes_are_ragged(A, B, C, T: Int):
    acc = ct.zeros((T, T), ct.float32)
    for k in range(ct.num_tiles(A, 1, (T, T))):
        a = ct.load(A, (ct.bid(0), k), (T, T), padding_mode=ZERO)
        b = ct.load(B, (k, ct.bid(1)), (T, T))  # expect: undefined-padding
        acc = ct.mma(a, b, acc)
    ct.store(C, (ct.bid(0), ct.bid(1)), acc)


@ct.kernel
def guarded_by_raising(X, Out, T: Int):
    ct.atomic_add(Out, (0,), ct.sum(ct.load(X, (ct.bid(0),), (T,))))


@ct.kernel
def padded_on_the_host(X, Out, T: Int):
    ct.atomic_add(Out, (0,), ct.sum(ct.load(X, (ct.bid(0),), (T,))))  # expect: info undefined-padding


@ct.kernel
def flag_from_the_host(X, Out, T: Int, EVEN: ct.Constant[bool]):
    x = ct.load(X, (ct.bid(0),), (T,), padding_mode=ct.PaddingMode.UNDETERMINED if EVEN else ZERO)
    ct.atomic_add(Out, (0,), ct.sum(x))


@ct.kernel
def asserted_power_of_two(X, Out, T: Int):
    ct.store(Out, (ct.bid(0),), ct.sum(ct.load(X, (ct.bid(0), 0), (1, T)), axis=1))


@ct.kernel
def assert_is_for_a_smaller_tile(X, Out, T: Int):
    x = ct.load(X, (ct.bid(0),), (T,))  # expect: undefined-padding
    ct.atomic_add(Out, (0,), ct.sum(x))


@ct.kernel
def fixed_tile_for_any_row(X, Out, T: Int):
    x = ct.load(X, (ct.bid(0), 0), (1, T))  # expect: undefined-padding
    ct.store(Out, (ct.bid(0),), ct.sum(x, axis=1))


def hosts(a, b, c, d, e, f, out):
    stream = torch.cuda.current_stream()
    if a.shape[0] % 64:
        raise ValueError("the length must be a multiple of 64")
    ct.launch(stream, (ct.cdiv(a.shape[0], 64),), guarded_by_raising, (a, out, 64))
    b = torch.nn.functional.pad(b, (0, -b.shape[0] % 64))
    ct.launch(stream, (ct.cdiv(b.shape[0], 64),), padded_on_the_host, (b, out, 64))
    ct.launch(stream, (ct.cdiv(c.shape[0], 64),), flag_from_the_host, (c, out, 64, c.shape[0] % 64 == 0))
    rows, n = d.shape
    assert n & (n - 1) == 0 and n <= 4096
    ct.launch(stream, (rows,), asserted_power_of_two, (d, out, 1 << (n - 1).bit_length()))
    assert e.shape[0] % 16 == 0
    ct.launch(stream, (ct.cdiv(e.shape[0], 64),), assert_is_for_a_smaller_tile, (e, out, 64))
    rows, n = f.shape
    assert n <= 1024
    ct.launch(stream, (rows,), fixed_tile_for_any_row, (f, out, 1024))
