"""Trains the reference model with DeepSpeed on two processes, in each ZeRO stage.

Beside each checkpoint goes expected.safetensors: the weights as DeepSpeed's zero_to_fp32 merges
them, and Adam's moments as the running engine reports them.

Usage: ./run writers tests/foreign/make_deepspeed.py
"""

import os
import shutil
import sys
from pathlib import Path

os.environ |= {"DS_ACCELERATOR": "cpu", "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}

import deepspeed
import torch
from deepspeed.ops.adam import FusedAdam
from deepspeed.utils import safe_get_full_optimizer_state
from deepspeed.utils.zero_to_fp32 import get_fp32_state_dict_from_zero_checkpoint
from reference import FIXTURES, decay_groups, make_batch, make_model
from safetensors.torch import save_file

PROCESSES = 2


def train(stage, skips=False, fused=False):
    model = make_model()
    model.bert.embeddings.position_embeddings.weight.requires_grad = False
    config = {
        "train_micro_batch_size_per_gpu": 2,
        "bf16": {"enabled": stage > 0},
        "scheduler": {"type": "WarmupLR", "params": {"warmup_max_lr": 1e-2}},
        "zero_allow_untested_optimizer": True,
        "zero_optimization": {"stage": stage, "sub_group_size": 300, "reduce_bucket_size": 500},
    }
    if skips:
        # Only fp16 skips steps. It works on any CPU, if slowly.
        accelerator = deepspeed.get_accelerator()
        accelerator.is_fp16_supported = lambda: True
        accelerator.supported_dtypes = lambda: [torch.float, torch.half]
        config |= {"fp16": {"enabled": True, "initial_scale_power": 4}, "bf16": {"enabled": False}}
    optimizer = torch.optim.AdamW(decay_groups(model))
    # DeepSpeed flattens the groups only for its own Adam, which needs a GPU.
    deepspeed.runtime.engine.FusedAdam = torch.optim.AdamW if fused else FusedAdam
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)
    for step in range(4 if skips else 3):
        overflow = 1e30 if skips and step == 1 else 1
        engine.backward(engine(**make_batch(step)).loss * overflow)
        engine.step()
    if stage in (1, 2):
        # DeepSpeed links its view of the moments before the second group has any.
        engine.optimizer._hp_optimizer_states_linked = False
        engine.optimizer._lazy_init_hp_params_optimizer_state()
    return engine


def write(stage, rank):
    engine = train(stage)
    moments = {
        f"{name}.{moment}": safe_get_full_optimizer_state(parameter, moment)
        if stage > 0
        else engine.optimizer.state[parameter][moment]
        for name, parameter in engine.module.named_parameters()
        for moment in ("exp_avg", "exp_avg_sq")
        if parameter.requires_grad
    }
    folder = FIXTURES / f"deepspeed-{stage}"
    engine.save_checkpoint(str(folder), client_state={"last_file": "shard-7", "seen": [1, 2.5]})
    if rank > 0:
        return
    weights = engine.module.state_dict()
    if stage > 0:
        weights = get_fp32_state_dict_from_zero_checkpoint(str(folder))
        (folder / "zero_to_fp32.py").unlink()
    expected = {name: tensor.clone() for name, tensor in (weights | moments).items()}
    save_file(expected, folder / "expected.safetensors")


def write_fp16(rank, fused):
    """Without ZeRO, the module is saved in fp16 and the true weights are the optimizer's."""
    engine = train(0, skips=True, fused=fused)
    folder = FIXTURES / f"deepspeed-fp16-{'fused' if fused else 'unfused'}"
    engine.save_checkpoint(str(folder))
    if rank > 0:
        return
    optimizer = engine.optimizer
    masters = {}
    for index, group in enumerate(optimizer.fp16_groups):
        sizes = [parameter.numel() for parameter in group]
        own = (
            optimizer.fp32_groups_flat[index].split(sizes)
            if fused
            else optimizer.fp32_groups[index]
        )
        masters |= zip(group, own, strict=True)
    expected = {
        name: masters.get(parameter, parameter).detach().float().view(parameter.shape).clone()
        for name, parameter in engine.module.named_parameters()
    }
    save_file(expected, folder / "expected.safetensors")


def main(rank):
    os.environ |= {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": str(PROCESSES)}
    os.environ |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29517", "GLOO_SOCKET_IFNAME": "lo"}
    deepspeed.init_distributed("gloo")
    for stage in range(4):
        write(stage, rank)
    for fused in (True, False):
        write_fp16(rank, fused)
    train(2, skips=True).save_checkpoint(str(FIXTURES / "deepspeed-skipping"))
    if rank == 0:
        (FIXTURES / "deepspeed-skipping/zero_to_fp32.py").unlink()


if __name__ == "__main__":
    for old in FIXTURES.glob("deepspeed-*"):
        shutil.rmtree(old)
    torch.multiprocessing.spawn(main, nprocs=PROCESSES)
