"""Finds the fastest peer for a workload, and times it in turns with Tactus.

A workload has these members:
  measure(peer, steps)  a Measurement of so many timed steps; the peer None is Tactus
  candidates(best)      yields each peer to try, as a dict; best() is the fastest so far
  flops_per_token       for the share of the matmul limit, or None
  baseline              another setting of Tactus to time in the same turns, as a peer, or None
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from processes import Measurement, matmul_limit, prepare_peers
from tables import print_heads, print_row, spread

WARM_UP, TRIAL_STEPS, TIMED_STEPS = 2, 2, 10
FINALISTS = 2
HEADS = ["Fastest peer", "Tactus", "Ratio", "Limit, GFLOP/s", "Share of it"]
HEADS += ["Peak MiB, Tactus / leanest peer", "Tactus's baseline"]


def rate_of(metrics, tokens, mebibytes):
    """Of a training run's steps after the warm-up, which must have had so many tokens."""
    first, last = metrics[WARM_UP - 1], metrics[-1]
    if last["token"] - first["token"] != tokens:
        sys.exit(f"a run trained on {last['token'] - first['token']} tokens, and not {tokens}")
    return Measurement(tokens / (last["seconds"] - first["seconds"]), mebibytes)


def try_candidates(workload):
    """Each candidate and its short run, the fastest first."""
    tried = []
    for peer in workload.candidates(lambda: tried[0][0]):
        tried.append((peer, workload.measure(peer, TRIAL_STEPS)))
        print(f"  {tried[-1]}", file=sys.stderr, flush=True)
        tried.sort(key=lambda each: -each[1].rate)
    return tried


def race(workload, runs):
    """The cells under HEADS. One run is too noisy to choose by, so the best two take the turns."""
    tried = try_candidates(workload)
    entrants = [None, *(peer for peer, _ in tried[:FINALISTS])]
    entrants += [workload.baseline] if workload.baseline else []
    results, limits = [[] for _ in entrants], []
    for _ in range(runs):
        for entrant, own in zip(entrants, results, strict=True):
            own.append(workload.measure(entrant, TIMED_STEPS))
            print(f"  {entrant or 'Tactus'}: {own[-1]}", file=sys.stderr, flush=True)
            if entrant is None and workload.flops_per_token:
                limits.append(matmul_limit())

    rates = [[each.rate for each in own] for own in results]
    ours, *theirs = map(statistics.median, rates[: 1 + FINALISTS])
    winner = 1 + theirs.index(max(theirs))
    memory = statistics.median(each.mebibytes for each in results[0])
    leanest = min(each.mebibytes for _, each in tried)
    share, form = ["", ""], ",.0f" if ours > 30 else ".1f"
    if limits:
        reached = ours * workload.flops_per_token / statistics.median(limits)
        share = [spread([limit / 1e9 for limit in limits]), f"**{reached:.0%}**"]
    return [
        f"{', '.join(entrants[winner].values())}: {spread(rates[winner], form)}",
        spread(rates[0], form),
        f"**{ours / max(theirs):.2f}×**",
        *share,
        f"{memory:,.0f} / {leanest:,.0f} = {memory / leanest:.0%}",
        f"{spread(rates[-1])}, **{ours / statistics.median(rates[-1]):.2f}×**"
        if workload.baseline
        else "",
    ]


def main(description, workloads, default=None, unit="Tokens"):
    """Each workload is a class, and its arguments after the data and a scratch folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with wikitext-2/, vocab/ and images/")
    parser.add_argument("--workloads", nargs="+", choices=workloads, default=default)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    prepare_peers()

    print_heads([f"{unit}/s", *HEADS])
    for name in arguments.workloads or workloads:
        kind, *settings = workloads[name]
        with tempfile.TemporaryDirectory() as scratch:
            workload = kind(arguments.data.resolve(), Path(scratch), *settings)
            print_row([name, *race(workload, arguments.runs)])
