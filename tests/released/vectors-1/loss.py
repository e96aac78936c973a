def loss(x):
    if x[0] > 3:
        return float("nan")
    return float(((x - 1) ** 2).sum())
