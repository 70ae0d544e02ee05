import cuda.tile as ct


def divide(x, total):
    ct.assert_(total > 0, "the total must be positive")
    return x / total


def normalize(x):
    total = ct.sum(x, axis=1, keepdims=True)
    return divide(x, total)
