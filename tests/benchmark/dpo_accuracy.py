"""Trains one adapter with DPO in Tactus and in TRL, and prints how each does on held-out pairs.

Before training the model is its own reference, so every pair is a tie: the loss is ln 2, the
margin is 0, and so is the accuracy. It downloads a model.

Usage: ./run peer tests/benchmark/dpo_accuracy.py DATA [--pairs N] [--max-length N]
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

from dpo import Dpo
from processes import prepare_peers
from tables import print_heads, print_row

TRL = {"mode": "eager", "layout": "pair by pair", "reference": "precomputed", "library": "oneDNN"}
HELD_OUT_EVERY = 4

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with chats/")
    parser.add_argument("--pairs", type=int, help="by default, all whose prompt fits")
    parser.add_argument("--max-length", type=int, default=256)
    parser.add_argument("--lr", type=float, default=5e-5)
    arguments = parser.parse_args()
    prepare_peers()

    with tempfile.TemporaryDirectory() as scratch:
        work = Dpo(arguments.data.resolve(), Path(scratch), True, max_length=arguments.max_length)
        work.task |= {"lr": arguments.lr, "batch_size": 4}
        pairs = work.pairs[: arguments.pairs]
        held_out = pairs[::HELD_OUT_EVERY]
        training = [pair for i, pair in enumerate(pairs) if i % HELD_OUT_EVERY]
        print(f"{len(training)} pairs to train on, and {len(held_out)} held out\n")
        print_heads(["Held out", "Accuracy", "Margin", "Loss", "Seconds in all"])
        print_row(["Before, by definition", "0%, all ties", "0", f"{math.log(2):.4f}", ""])
        for name, peer in [("Tactus", None), ("TRL", TRL)]:
            start = time.perf_counter()
            after = work.train(peer, training, held_out)[0][-1]
            cells = [f"{after['reward_accuracy']:.1%}", f"{after['reward_margin']:.4f}"]
            print_row([name, *cells, f"{after['loss']:.4f}", f"{time.perf_counter() - start:.0f}"])
