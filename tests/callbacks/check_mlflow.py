"""Logs runs to a real MLflow server on loopback, and reads them back with MLflow's own client.

Usage: ./run mlflow tests/callbacks/check_mlflow.py
"""

import contextlib
import json
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
    del os.environ[name]
os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}

from mlflow import MlflowClient, create_workspace  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]
EXPERIMENT = "Tactus & co/é"
RECIPE = f"""
run = {{dir = "run", device = "cpu"}}
data.train = {{files = ["text.txt"], layout = "lines", max_length = 16, held_out = 0.2}}
train = {{max_duration = "150ba", batch_size = 4, eval_interval = "50ba", eval_first = true}}
scheduler.t_max = "200ba"
algorithms = [{{type = "saboteur", rank = 0, batch = 70, harm = "kill"}}]
callbacks = [
  {{type = "mlflow", experiment = "{EXPERIMENT}", tags = ["team=a=b"]}},
  {{type = "checkpoint_saver", interval = "50ba"}},
  {{type = "optimizer_monitor", interval = "1ba"}},
  {{type = "chatterer"}},
  {{type = "painter"}},
]

[model]
num_hidden_layers = 1
hidden_size = 16
num_attention_heads = 2
intermediate_size = 32
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def server_on(port):
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}"]
    command += ["--workers=1", "--backend-store-uri=sqlite:///mlflow.db", "--enable-workspaces"]
    with Path("server.log").open("w") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    try:
        deadline = time.monotonic() + 180
        while True:
            with contextlib.suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5)
                break
            is_starting = server.poll() is None and time.monotonic() < deadline
            assert is_starting, Path("server.log").read_text()
            time.sleep(0.1)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def train(*assignments, status=0):
    command = [ROOT / "build/bin/sabotaged", "train", "recipe.toml"]
    command += [f"--set={assignment}" for assignment in assignments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == status, done.stderr
    assert "MLflow refused" not in done.stderr, done.stderr
    return done.stderr


def history(client, run, key):
    """With None for NaN, as metrics.jsonl has it."""
    points = sorted(client.get_metric_history(run, key), key=lambda each: each.step)
    return [(each.step, None if math.isnan(each.value) else each.value) for each in points]


def check_metrics(client, run):
    lines = [json.loads(line) for line in Path("run/metrics.jsonl").read_text().splitlines()]
    for kind, key, name in [
        ("train", "loss", "train/loss"),
        ("train", "lr", "train/lr"),
        ("train", "weight_norm/cls", "weight_norm/cls"),
        ("eval", "accuracy", "eval/accuracy"),
    ]:
        expected = [(line["batch"], line[key]) for line in lines if line["kind"] == kind]
        logged = history(client, run.info.run_id, name)
        assert logged == expected, (name, len(logged), set(logged) ^ set(expected))
    assert history(client, run.info.run_id, "eval/loss")[0][0] == 0

    latest = run.data.metrics
    assert math.isnan(latest["eval/not_a_number"]) and latest["eval/infinite"] > 1e308
    odd = sorted(value for key, value in latest.items() if key.startswith("eval/odd"))
    assert odd == [0, 1, 2, 3, 4, 5], latest
    assert latest["eval/odd/größe"] == 0


def check_artifacts(client, run):
    folder = Path(client.download_artifacts(run.info.run_id, "", tempfile.mkdtemp(dir=".")))
    assert (folder / "recipe.toml").read_text() == Path("run/recipe.toml").read_text()
    for batch in (0, 50, 100, 150):
        assert (folder / f"eval/note/batch-{batch}.txt").read_text() == f"<b>batch</b> {batch}"
        (file,) = (folder / f"eval/file/batch-{batch}").iterdir()
        assert file.suffix == ".bin" and file.read_bytes() == b"\0\xff" + str(batch).encode()
        table = json.loads((folder / f"eval/table/batch-{batch}.json").read_text())
        assert table == {"columns": ["batch", "text"], "data": [[str(batch), 'a "b"\n']]}
        picture = (folder / f"eval/picture/batch-{batch}.png").read_bytes()
        (kept,) = Path("run/logged_images").glob(f"picture-{batch}-*.png")
        assert picture.startswith(b"\x89PNG") and picture == kept.read_bytes()
        spread = json.loads((folder / f"eval/spread/batch-{batch}.json").read_text())
        middle = batch + 11.5
        assert spread["data"] == [[batch, middle, 12], [middle, batch + 23, 12], [None, None, 1]]
    tables = json.loads(run.data.tags["mlflow.loggedArtifacts"])
    assert tables.count({"path": "eval/table/batch-50.json", "type": "table"}) == 1


def check_given_run_in_workspace():
    create_workspace("team-a")
    os.environ["MLFLOW_WORKSPACE"] = "team-a"
    client = MlflowClient()
    experiment = client.create_experiment(EXPERIMENT)
    given = os.environ["MLFLOW_RUN_ID"] = client.create_run(experiment).info.run_id
    for folder, steps in [("first", 1), ("second", 2), ("first", 3)]:
        log = train("algorithms.saboteur=", f"run.dir={folder}", f"train.max_duration={steps}ba")
        assert "warning: MLflow" not in log and "warning: cannot log" not in log, log
    runs = [run.info.run_id for run in client.search_runs([experiment])]
    steps = {run == given: len(history(client, run, "train/loss")) for run in runs}
    assert len(runs) == 2 and steps == {True: 3, False: 2}, steps
    assert "recipe.toml" in [each.path for each in client.list_artifacts(given)]


def main():
    subprocess.run(
        [ROOT / "run", "build", "sabotaged"], env=os.environ | {"TACTUS_CUDA": "0"}, check=True
    )
    words = ["the", "cat", "dog", "bird", "sees", "hears", "a", "small", "red", "house", "tree"]
    lines = (" ".join(words[(i * j + j) % len(words)] for j in range(8)) for i in range(50))
    Path("text.txt").write_text("\n".join(lines))
    Path("recipe.toml").write_text(RECIPE)
    port = free_port()
    os.environ["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{port}"

    train(status=-signal.SIGKILL)
    with server_on(port):
        client = MlflowClient()

        def only_run():
            experiment = client.get_experiment_by_name(EXPERIMENT)
            (run,) = client.search_runs([experiment.experiment_id])
            return run

        train("algorithms.saboteur={batch=120, harm='throw'}", status=1)
        failed = only_run()
        assert failed.info.status == "FAILED"

        log = train("algorithms.saboteur=", "train.max_duration=160ba")
        assert "warning: cannot log" not in log and failed.info.run_id in log, log
        run = only_run()
        assert (run.info.run_id, run.info.status) == (failed.info.run_id, "FINISHED")
        assert run.info.run_name == "run" and run.info.start_time < run.info.end_time
        assert run.data.params["model.hidden_size"] == "16"
        assert run.data.params["train.max_duration"] == "150ba"
        assert run.data.tags["changed.train.max_duration"] == "160ba"
        assert run.data.tags["team"] == "a=b"
        check_metrics(client, run)
        check_artifacts(client, run)
        check_given_run_in_workspace()
    print("MLflow has the whole run, once, after a kill without a server and a failure with one.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
        main()
