import cuda.tile as ct

from numerics import normalize


# tile-sig: X: float16[M, N], Y: float16[M, N], ROWS=4, COLS=128, CLAMP=False
# tile-sig: X: float32[M, N], Y: float32[M, N], ROWS=2, COLS=256, CLAMP=False
# tile-run: grid=(cdiv(M, ROWS),), M=30, N=100
@ct.kernel
def scale_rows(X, Y, ROWS: ct.Constant, COLS: ct.Constant, CLAMP: ct.Constant):
    row = ct.bid(0)
    x = ct.load(X, (row, 0), (ROWS, COLS), padding_mode=ct.PaddingMode.ZERO)
    wide = x.astype(ct.float32)
    if CLAMP:
        wide = ct.maximum(wide, 0.0)
    y = normalize(wide)
    ct.store(Y, (row, 0), y.astype(Y.dtype))
