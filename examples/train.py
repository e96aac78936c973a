"""A training script that knows nothing of evoflock. own_script.py tunes it."""

import argparse
import json

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, required=True)
lr, weight = parser.parse_args().lr, 0.0
for step in range(1, 11):
    weight -= lr * 2 * (weight - 3)
    print(json.dumps({"step": step, "score": (weight - 3) ** 2}))
