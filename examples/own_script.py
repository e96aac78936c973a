"""Tune a script as it is. From a shell: evoflock run --command 'python train.py --lr {lr}' ..."""

import sys
from pathlib import Path

import evoflock as ef

command = [sys.executable, str(Path(__file__).with_name("train.py")), "--lr", "{lr}"]
run = ef.run(command=command, space={"lr": ef.Float(1e-3, 2, log=True)}, budget=20)
print(run.best_params)
print(f"best: {run.best_score:.4f}")
