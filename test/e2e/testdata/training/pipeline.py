"""Two pipelines of two stages that go wrong on request: torchrun --nproc-per-node 4 pipeline.py FAULT

Ranks 0 and 1 are one pipeline, and 2 and 3 the other. Stages pass activations and gradients with batch_isend_irecv.
The two ranks of a stage shard its weights, and exchange samples with an all-to-all. Rank 1 causes every fault:

  healthy  none
  hang     it stops before it sends its gradient back
  late     it takes 10% longer over every step, once the length of a step is known
"""

import argparse
import statistics
import time

import torch
import torch.distributed as dist

from train import CULPRIT, WIDTH, choose_device, hang, say, shorten_timeouts

FAULT_STEP = 10
STAGE_SECONDS = 0.02


def transfer(operation, tensor, peer, group):
    for work in dist.batch_isend_irecv([dist.P2POp(operation, tensor, peer, group)]):
        work.wait()


def compute(activation, weights, seconds):
    result = torch.tanh(activation @ weights)
    result[0, 0].item()  # This waits for the GPU, so that the pause is a part of the stage.
    time.sleep(seconds)
    return result


def train_step(shard, pipeline, stage, fault, delay):
    rank = dist.get_rank()
    weights = shard.new_empty(WIDTH, WIDTH)
    dist.all_gather_into_tensor(weights, shard, group=stage)
    activation = torch.randn_like(weights)
    if rank % 2 == 0:
        samples = torch.empty_like(activation)
        dist.all_to_all_single(samples, activation, group=stage)
        transfer(dist.isend, compute(samples, weights, STAGE_SECONDS), rank + 1, pipeline)
        transfer(dist.irecv, activation, rank + 1, pipeline)
    else:
        transfer(dist.irecv, activation, rank - 1, pipeline)
        activation = compute(activation, weights, STAGE_SECONDS + delay)
        if fault == "hang":
            hang()
        transfer(dist.isend, activation, rank - 1, pipeline)
    dist.reduce_scatter_tensor(shard, activation / WIDTH, group=stage)
    total = shard.sum()
    dist.all_reduce(total)
    total.item()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fault", choices=["healthy", "hang", "late"])
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--timeout", type=float, default=20, help="seconds that an operation may take, after step 0")
    arguments = parser.parse_args()

    device = choose_device()
    dist.init_process_group("nccl")
    pipeline, _ = dist.new_subgroups_by_enumeration([[0, 1], [2, 3]], group_desc="pipeline")
    stage, _ = dist.new_subgroups_by_enumeration([[0, 2], [1, 3]], group_desc="stage")
    shard = torch.randn(WIDTH // 2, WIDTH, device=device)

    step_seconds = []
    for step in range(arguments.steps):
        began = time.monotonic()
        fault = arguments.fault if dist.get_rank() == CULPRIT and step >= FAULT_STEP else "healthy"
        if fault != "healthy" and step == FAULT_STEP:
            say("fault begins")
        delay = 0.1 * statistics.median(step_seconds[:FAULT_STEP]) if fault == "late" else 0
        train_step(shard, pipeline, stage, fault, delay)
        step_seconds.append(time.monotonic() - began)
        if step == 0:
            shorten_timeouts(arguments.timeout, [dist.group.WORLD, pipeline, stage])

    say(f"finished {arguments.steps} steps of {1000 * statistics.median(step_seconds):.2f} ms")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
