import os

import evoflock as ef

space = {
    "x": ef.Float(-5, 5),
    "kind": ef.Choice(["plain", "tilted", None]),
    "tilt": ef.Int(1, 9, when={"kind": "tilted"}),
    "layers": ef.Choice([(8,), (8, 8)]),
}
calls = []


def loss(params):
    calls.append(params)
    if len(calls) == int(os.environ.get("STOP_AT_CALL", 0)):
        raise KeyboardInterrupt
    return (params["x"] - 1) ** 2 + params.get("tilt", 3) / 10 + len(params["layers"])
