"""What must hold on a real GPU, beyond the test suite. Each check returns what it measured."""

import math
import socket
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from gpu_work import TOY, WORKLOADS, Failure, Machine, Rows, Training
from workload import ROOT

GRAPHS = "run.cuda_graphs=true"
# It is the one kind of dropout that differs between routes and between splits of a batch.
NO_ATTENTION_DROPOUT = "model.attention_probs_dropout_prob=0"
# Each way's settings, and how far its losses may lie from the reference's.
WAYS = {
    "fp32": (["run.precision=fp32"], 1e-5),
    "fp16": (["run.precision=fp16"], 1e-4),
    "bf16": ([], 1e-3),
    "bf16 with low_precision_layernorm": (["algorithms.low_precision_layernorm={}"], 1e-3),
    "bf16 with graphs": ([GRAPHS], 1e-3),
}
NORM_TOLERANCE = 2e-2
VARIANTS = {
    "lines": [],
    "windows": [
        *("data.train.layout=windows", "data.train.max_length=256", "train.batch_size=16"),
        "algorithms.gated_linear_units={}",
    ],
    "microbatches": [
        *("train.microbatch_size=12", "data.train.held_out=0.02", "train.eval_interval=7ba"),
        *("algorithms.layer_freezing={}", "algorithms.ema={half_life='5ba'}"),
    ],
    "lamb": ["optimizer.type=lamb"],
}


def expect(holds: bool, finding: str) -> str:
    if not holds:
        raise Failure(finding)
    return finding


def start(
    machine: Machine, name: str, *assignments: str, environment: dict[str, str] | None = None
) -> Training:
    sizes = (
        [f"model.{key}={size}" for key, size in TOY.config().items()]
        if machine.device == "cpu"
        else []
    )
    common = ("run.threads=1", "optimizer.lr=5e-4", "scheduler.warmup=0.1dur", *sizes)
    return machine.start(name, *common, *assignments, environment=environment)


def within(name: str, rows: Rows, expected: Rows, key: str, tolerance: float) -> str:
    """A value that was not finite is logged as null, and fails."""
    gaps = [
        math.inf if row[key] is None else abs(row[key] / right[key] - 1)
        for row, right in zip(rows, expected, strict=True)
    ]
    return expect(max(gaps) <= tolerance, f"{name}: {key} within {max(gaps):.0e}")


def against_reference(variant: str, machine: Machine) -> list[str]:
    """Twenty steps in each precision, against plain ATen in fp32."""
    common = (NO_ATTENTION_DROPOUT, *VARIANTS[variant])
    reference = start(
        machine, f"{variant} reference", *common, "run.precision=fp32", "run.kernels=reference"
    )
    runs = {way: start(machine, f"{variant} {way}", *common, *WAYS[way][0]) for way in WAYS}
    expected = reference.finish()
    results = {way: run.finish() for way, run in runs.items()}
    return [
        within(way, rows, expected, key, tolerance)
        for way, rows in results.items()
        for key, tolerance in (("loss", WAYS[way][1]), ("grad_norm", NORM_TOLERANCE))
    ]


def resuming(name: str, extra: list[str], machine: Machine) -> list[str]:
    settings = (
        "run.deterministic=true",
        "train.max_duration=150ba",
        'callbacks.checkpoint_saver={interval="10ba",keep=2}',
        *extra,
    )
    whole, broken = (start(machine, f"{name} {run}", *settings) for run in ("whole", "broken"))
    while (
        not any(broken.folder.glob("checkpoints/checkpoint-?0")) and broken.process.poll() is None
    ):
        time.sleep(0.01)
    broken.process.kill()
    broken.process.wait()
    start(machine, f"{name} broken", *settings).finish()
    whole.finish()
    expect("Resuming from" in broken.console.read_text(), "the second run must resume")
    weights = {
        (run.folder / "checkpoints/latest/model.safetensors").read_bytes()
        for run in (whole, broken)
    }
    return [expect(len(weights) == 1, "the same weights" if len(weights) == 1 else "other weights")]


def two_ranks(name: str, extra: list[str], machine: Machine) -> list[str]:
    """They share one GPU and talk over loopback, which NCCL allows if each has its own host id."""
    settings = (
        NO_ATTENTION_DROPOUT,
        "train.max_duration=8ba",
        "distributed.timeout=2m",
        "data.train.held_out=0.02",
        *extra,
    )
    alone = start(machine, f"{name} alone", *settings).finish()
    findings = []
    for stage in (0, 1, 2):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        job = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
        job |= {"LOCAL_RANK": "0", "CUDA_VISIBLE_DEVICES": "0"}
        job |= {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_DEBUG": "WARN"}
        ranks = [
            start(
                machine,
                f"{name} stage {stage}",
                *settings,
                f"distributed.zero_stage={stage}",
                environment=job | {"RANK": str(rank), "NCCL_HOSTID": f"host{rank}"},
            )
            for rank in (0, 1)
        ]
        rows, _ = (rank.finish() for rank in ranks)
        findings.append(within(f"ZeRO {stage}", rows, alone, "loss", 1e-3))
    return findings


def bundled_recipe(machine: Machine) -> list[str]:
    loss = machine.start("tiny", recipe=ROOT / "recipes/bert/tiny.toml").finish("eval")[-1]["loss"]
    return [expect(loss < 2.9, f"a held-out loss of {loss:.3f}")]


def classifier(machine: Machine) -> list[str]:
    run = machine.start("sst2", recipe=ROOT / "recipes/bert/glue/sst2_scratch.toml")
    accuracy = run.finish("eval")[-1]["accuracy"]
    said = subprocess.check_output(
        [machine.program, "predict", run.folder, "a wonderful film", "--json"], text=True
    )
    return [
        expect(accuracy > 0.78, f"{accuracy:.1%} right"),
        expect('"label":"positive"' in said, said.strip()),
    ]


def automatic_microbatch(machine: Machine) -> list[str]:
    """BERT-base on 2,048 windows of 512, which no GPU holds at once."""
    text = machine.scratch / "long.txt"
    text.write_bytes(machine.text.read_bytes() * 8)
    work = WORKLOADS["base, 64 windows of 512"]._replace(batch_size=2048, steps=2)
    run = machine.start(
        "memory",
        *work.assignments(),
        f"data.train.files={text}",
        "callbacks.checkpoint_saver.enabled=false",
    )
    loss = run.finish()[-1]["loss"]
    halvings = [line for line in run.console.read_text().splitlines() if "too much memory" in line]
    expect(bool(halvings), "the microbatch must halve")
    return [halvings[-1], expect(loss is not None, f"a loss of {loss}")]


def passes(name: str, check: Callable[[Machine], list[str]], machine: Machine) -> bool:
    try:
        print(f"ok      {name}: {'; '.join(check(machine))}", flush=True)
    except Exception as error:  # The other checks are still worth running.
        print(f"FAILED  {name}: {error}", flush=True)
        return False
    return True


def run_checks(machine: Machine) -> bool:
    checks: dict[str, Callable[[Machine], list[str]]] = {
        variant: partial(against_reference, variant) for variant in VARIANTS
    }
    for suffix, extra in (("", []), (" with graphs", [GRAPHS])):
        for title, check in (("kill and resume", resuming), ("two ranks", two_ranks)):
            checks[title + suffix] = partial(check, title + suffix, extra)
    on_gpu = machine.device == "cuda"
    checks |= {"tiny.toml": bundled_recipe, "SST-2 from scratch": classifier}
    with ThreadPoolExecutor(4 if on_gpu else 1) as pool:
        results = list(pool.map(lambda name: passes(name, checks[name], machine), checks))
    # It fills the GPU, so it runs alone.
    if on_gpu:
        results.append(passes("automatic microbatch", automatic_microbatch, machine))
    return all(results)
