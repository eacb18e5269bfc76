"""Trains against a real S3 server on loopback, and looks at the bucket with another client.

Usage: ./run buckets tests/remote/check_buckets.py
"""

import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import boto3
from s3_server import SECRET, serve

ROOT = Path(__file__).resolve().parents[2]
BUCKET = "tactus"
RECIPE = """
# A host that takes the run over has no saboteur, which is a change of the recipe.
run = {device = "cpu", threads = 1, allow_changes = true}
data.train = {files = ["corpus/**/*.txt"], layout = "lines", max_length = 16}
train = {max_duration = "12ba", batch_size = 4}
scheduler.t_max = "12ba"
callbacks = [
  {type = "checkpoint_saver", interval = "4ba", keep = 1},
  {type = "checkpoint_saver", name = "few", folder = "few", interval = "9ba", weights_only = true},
]

[model]
num_hidden_layers = 1
hidden_size = 16
num_attention_heads = 2
intermediate_size = 32
"""
# Its optimizer's file has 14 MB, and so is sent in parts.
LARGE = ["model.num_hidden_layers=2", "model.hidden_size=256", "model.intermediate_size=1024"]
LAST = "checkpoints/checkpoint-12"
hosts = (Path(f"host-{number}") for number in itertools.count())


def sigterm_at(batch):
    return f"algorithms.saboteur={{rank=0, batch={batch}, harm='signal'}}"


class Command:
    """The program, on a host whose run folder and cache are empty unless it is named."""

    def __init__(self, *arguments, host=None, **variables):
        self.host = host or next(hosts)
        self.run = self.host / "run"
        self.host.mkdir(exist_ok=True)
        if arguments[0] == "train":
            arguments += (f"--set=run.dir={self.run}",)
        variables["TACTUS_CACHE"] = str(self.host.absolute() / "cache")
        self.output = Path(tempfile.mkdtemp(dir="."), "output")
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                [ROOT / "build/bin/sabotaged", *arguments],
                stdout=output,
                stderr=output,
                env=os.environ | variables,
            )
        cleanup.callback(self.process.kill)

    @property
    def log(self):
        return self.output.read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.process.poll() is None and time.monotonic() < deadline, self.log
            time.sleep(0.02)

    def ends(self, status=0, saying=""):
        assert self.process.wait(timeout=180) == status, (self.process.returncode, self.log)
        assert saying in self.log and SECRET not in self.log, self.log
        assert "FinalizeS3" not in self.log, self.log
        return self

    def kill(self):
        self.process.kill()
        return self.ends(-signal.SIGKILL)


def train(*assignments, processes=1, **options):
    flags = [f"--set={assignment}" for assignment in assignments]
    flags += [f"--nproc={processes}"] if processes > 1 else []
    return Command("train", "recipe.toml", *flags, **options)


class Prefix:
    def __init__(self, name):
        self.name = name
        self.address = f"s3://{BUCKET}/{name}"
        self.remote = f"run.remote={self.address}"

    def sizes(self):
        found = s3.list_objects_v2(Bucket=BUCKET, Prefix=self.name + "/").get("Contents", [])
        return {each["Key"].removeprefix(self.name + "/"): each["Size"] for each in found}

    def read(self, key):
        return s3.get_object(Bucket=BUCKET, Key=f"{self.name}/{key}")["Body"].read()

    def write(self, key, contents):
        s3.put_object(Bucket=BUCKET, Key=f"{self.name}/{key}", Body=contents)

    def whole_checkpoints(self):
        """It checks that each manifest's files are there."""
        sizes, batches = self.sizes(), []
        for key in sizes:
            if key.startswith("checkpoints/") and key.endswith("/manifest.json"):
                manifest, folder = json.loads(self.read(key)), Path(key).parent
                for name, record in manifest["files"].items():
                    places = (folder / name, folder.with_suffix("") / name)
                    assert record["size"] in [sizes.get(str(each)) for each in places], (key, name)
                batches.append(manifest["batch"])
        return batches

    def check_mirrors(self, run):
        """The same files and no others, leftovers and empty folders included."""
        local = {str(file.relative_to(run)) for file in run.rglob("*") if file.is_file()}
        local = {key for key in local if ".set-aside" not in key} - {"run.lock", ".fetched"}
        # Arrow marks some folders with an empty object.
        marks = {f"{Path(key).parents[up]}/" for key in local if "/" in key for up in (0, 1)}
        stored = {key for key in self.sizes() if ".set-aside" not in key} - marks - {".writer"}
        assert stored == local, stored ^ local
        for key in local:
            contents = self.read(key)
            assert contents == (run / key).read_bytes() and SECRET.encode() not in contents, key


def check_same_result(run, reference, checkpoint=LAST):
    names = {file.name for file in (reference / checkpoint).glob("*.safetensors")}
    assert len(names) >= 3, names
    for name in names - {"state.safetensors"}:
        assert (run / checkpoint / name).read_bytes() == (
            reference / checkpoint / name
        ).read_bytes()

    def steps(folder):
        lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
        return [(line["batch"], line["loss"]) for line in lines if line["kind"] == "train"]

    assert steps(run) == steps(reference)


def check_kills_in_mid_upload():
    prefix = Prefix("kills/a b+é")
    unbroken = train(*LARGE)
    train(*LARGE, prefix.remote, sigterm_at(6)).ends(128 + signal.SIGTERM)
    assert prefix.whole_checkpoints() == [6]
    unbroken.ends()

    for megabytes in (0.02, 4, 12, 19):
        link.stall_after(megabytes * 1e6)
        doomed = train(*LARGE, prefix.remote)
        doomed.wait_until(link.is_stalled)
        assert "at batch 6" in doomed.kill().log, doomed.log
        link.repair()
        assert prefix.whole_checkpoints() == [6]
    assert any(key.endswith("/.unfinished") for key in prefix.sizes())

    last = train(*LARGE, prefix.remote).ends(saying="at batch 6")
    check_same_result(last.run, unbroken.run)
    prefix.check_mirrors(last.run)


def check_outage_while_training():
    prefix = Prefix("outage")
    keys = [prefix.remote, "callbacks.checkpoint_saver.interval=50ba", "callbacks.few="]

    def saved():
        return max((int(each.name[11:]) for each in job.run.glob("*/checkpoint-*")), default=0)

    def sent():
        manifests = [key for key in prefix.sizes() if key.endswith("/manifest.json")]
        return max((int(Path(key).parent.stem[11:]) for key in manifests), default=0)

    job = train(*keys, "train.max_duration=1000000ba")
    job.wait_until(sent)
    link.is_down = True
    job.wait_until(lambda: "training goes on" in job.log)
    before, there = saved(), sent()
    job.wait_until(lambda: saved() > before)
    assert sent() == there
    link.repair()
    job.wait_until(lambda: sent() > before)
    job.kill()

    reached = max(prefix.whole_checkpoints())
    length = f"train.max_duration={reached + 3}ba"
    unbroken = train(*keys[1:], length)
    last = train(*keys, length).ends(saying=f"at batch {reached}")
    check_same_result(last.run, unbroken.ends().run, f"checkpoints/checkpoint-{reached + 3}")


def check_unsent_end_and_damage():
    prefix = Prefix("end")
    keys = [prefix.remote, "run.remote_timeout=0s", "callbacks.checkpoint_saver.keep=2"]
    first = train(*keys, sigterm_at(6)).ends(128 + signal.SIGTERM)
    link.is_down = True
    fresh = train(*keys)
    train(*keys, host=first.host).ends(1, "the same command sends the rest")
    assert not (fresh.ends(2, "does not start afresh").run / "run.json").exists()
    assert (first.run / LAST).exists() and prefix.whole_checkpoints() == [4, 6]
    link.repair()
    train(*keys, host=first.host).ends(saying="nothing was trained")
    prefix.check_mirrors(first.run)

    weights = f"{LAST}/model.safetensors"
    prefix.write(weights, prefix.read(weights)[:-4] + b"harm")
    second = train(*keys).ends(saying="passing over a damaged checkpoint")
    assert "at batch 8" in second.log
    check_same_result(second.run, first.run)
    prefix.check_mirrors(second.run)

    train("run.remote=s3://absent/run").ends(2, 'there is no bucket "absent"')
    train(*keys, AWS_SECRET_ACCESS_KEY=SECRET + "-wrong").ends(2, "cannot list")


def check_two_processes():
    prefix = Prefix("job")
    keys = [prefix.remote, "distributed.zero_stage=1"]
    unbroken = train(*keys[1:], processes=2).ends()
    train(*keys, sigterm_at(6), processes=2).ends(128 + signal.SIGTERM)
    # Without --nproc, whose parent would fetch before the ranks begin.
    host = next(hosts)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    ranks = [train(*keys, host=host, RANK=rank, WORLD_SIZE="2", **job) for rank in "10"]
    last = [rank.ends() for rank in ranks][-1]
    assert "at batch 6" in (last.run / "train.log").read_text()
    check_same_result(last.run, unbroken.run)
    assert prefix.whole_checkpoints() == [12]


def check_sharded_jobs():
    llama = ["model.type=causal_lm", "model.family=llama", "model.num_key_value_heads=2"]
    llama += ["model.attention_dropout=0.1", "tokenizer={type='bpe', vocab_size=280}"]
    for family, model in (("bert", []), ("llama", llama)):
        prefix = Prefix(family)
        keys = [*model, "distributed.zero_stage=3", "distributed.tensor_parallel=2"]
        unbroken = train(*keys, processes=4).ends()
        keys.append(prefix.remote)
        train(*keys, sigterm_at(6), processes=4).ends(128 + signal.SIGTERM)

        # A second host is killed while it sends a later checkpoint, and a third finishes.
        link.stall_after(20_000)
        doomed = train(*keys, processes=4)
        doomed.wait_until(link.is_stalled)
        doomed.kill()
        link.repair()
        last = train(*keys, processes=4).ends(saying="at batch 6")
        check_same_result(last.run, unbroken.run)
        assert prefix.whole_checkpoints() == [12]


def check_inputs():
    data, base = Prefix("data"), Prefix("base")
    for file in Path("corpus").rglob("*.*"):
        data.write(str(file), file.read_bytes())
    files = f"data.train.files={data.address}/corpus/**/*.txt"
    local = train("callbacks.few=")
    stored = train("callbacks.few=", files, base.remote).ends()
    check_same_result(stored.run, local.ends().run)

    for key in ("model.from", "load.from"):
        more = ["load.clock=false"] if key == "load.from" else []
        expected = train(f"{key}={local.run}", *more)
        keys = [files, f"{key}={base.address}", *more]
        tuned = train(*keys).ends()
        check_same_result(tuned.run, expected.ends().run)
    link.is_down = True
    train(*keys, "train.max_duration=13ba", host=tuned.host).ends(saying="using the copy in")
    link.repair()

    # An adapter names its base by address, so another host finds that too.
    adapter = Prefix("adapter")
    keys = [f"model.from={base.address}", "algorithms.lora.rank=2", adapter.remote]
    train(*keys, sigterm_at(6)).ends(128 + signal.SIGTERM)
    lora = train(*keys).ends(saying="at batch 6")
    config = json.loads(adapter.read(f"{LAST}/adapter_config.json"))
    assert config["base_model_name_or_path"] == f"{base.address}/{LAST}"
    answers = [
        Command("predict", model, "the [MASK] sees", "--json").ends().log.splitlines()[-1]
        for model in (lora.run, adapter.address)
    ]
    assert answers[0] == answers[1] and "masks" in answers[0], answers


def check_credentials_for_one_prefix():
    team = Prefix("team")
    for file in Path("corpus").rglob("*.txt"):
        team.write(str(file), file.read_bytes())
    folders = ["team/corpus/*", "team/run/*"]
    rights = [
        {
            "Action": ["s3:ListBucket"],
            "Resource": [f"arn:aws:s3:::{BUCKET}"],
            "Condition": {"StringLike": {"s3:prefix": folders}},
        },
        {
            "Action": ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"],
            "Resource": [f"arn:aws:s3:::{BUCKET}/{folder}" for folder in folders],
        },
    ]
    policy = {"Version": "2012-10-17", "Statement": [each | {"Effect": "Allow"} for each in rights]}
    sts = boto3.client("sts", endpoint_url=s3.meta.endpoint_url, region_name=s3.meta.region_name)
    granted = sts.assume_role(
        RoleArn="arn:aws:iam::0:role/unused", RoleSessionName="team", Policy=json.dumps(policy)
    )["Credentials"]
    run = Prefix("team/run")
    limited = train(
        f"data.train.files={team.address}/corpus",
        run.remote,
        AWS_ACCESS_KEY_ID=granted["AccessKeyId"],
        AWS_SECRET_ACCESS_KEY=granted["SecretAccessKey"],
        AWS_SESSION_TOKEN=granted["SessionToken"],
    ).ends(saying="50 samples")
    run.check_mirrors(limited.run)


def write_project():
    words = ["the", "cat", "dog", "bird", "sees", "hears", "a", "small", "red", "house", "tree"]
    # As keys, "a-b.txt" comes before "a/b.txt", and as paths after it.
    for start, name in enumerate(["a/b.txt", "a-b.txt", "c.csv"]):
        lines = (" ".join(words[(i * j + start) % 11] for j in range(8)) for i in range(25))
        file = Path("corpus", name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(lines))
    Path("recipe.toml").write_text(RECIPE)


if __name__ == "__main__":
    subprocess.run(
        [ROOT / "run", "build", "sabotaged"], env=os.environ | {"TACTUS_CUDA": "0"}, check=True
    )
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(
            contextlib.chdir(cleanup.enter_context(tempfile.TemporaryDirectory()))
        )
        link, s3 = cleanup.enter_context(serve(BUCKET))
        write_project()
        for check in (
            check_kills_in_mid_upload,
            check_outage_while_training,
            check_unsent_end_and_damage,
            check_two_processes,
            check_sharded_jobs,
            check_inputs,
            check_credentials_for_one_prefix,
        ):
            start = time.monotonic()
            check()
            print(f"{check.__name__} passed in {time.monotonic() - start:.1f} s", flush=True)
