"""A small training job that goes wrong on request: torchrun --nproc-per-node 3 train.py FAULT

It trains with DDP over all the ranks. If there are 3 or more, rank 1 and the last rank also share a second group.
It uses NCCL if there is a GPU, and gloo otherwise. Rank 1 causes every fault:

  healthy     none
  hang        it stops before the backward pass
  kill        it dies of SIGKILL there
  mismatch    it gives an all-reduce a larger tensor than the others do
  group-hang  it stops before the second group's all-reduce, so the last rank waits there, and the rest further on
  late        it takes 10% longer over every step, once the length of a step is known

Each rank prints its pid, and rank 1 prints "fault begins" when that is so.
"""

import argparse
import datetime
import os
import signal
import statistics
import time

import torch
import torch.distributed as dist
from torch import nn

CULPRIT = 1
WIDTH = 512
LONGEST_HANG_SECONDS = 300  # This ends a rank that outlives its launcher.


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fault", choices=["healthy", "hang", "kill", "mismatch", "group-hang", "late"])
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--fault-step", type=int, default=10, help="the step in which the fault begins, from 2 on")
    parser.add_argument("--load-ms", type=float, default=30, help="how long a batch takes to load")
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--batch", type=int, default=32, help="samples for each rank")
    parser.add_argument("--timeout", type=float, default=20, help="seconds that a collective may take, after step 0")
    return parser.parse_args()


def choose_device():
    if not torch.cuda.is_available():
        return torch.device("cpu")
    count = torch.cuda.device_count()
    if count < int(os.environ["LOCAL_WORLD_SIZE"]):
        # NCCL lets ranks share a GPU only if they pose as separate hosts.
        os.environ["NCCL_HOSTID"] = "rank" + os.environ["RANK"]
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % count)
    return torch.device("cuda", torch.cuda.current_device())


def say(text):
    os.write(1, f"rank {dist.get_rank()}: {text}\n".encode())  # One write keeps the ranks' lines apart.


def hang():
    time.sleep(LONGEST_HANG_SECONDS)
    os._exit(1)


def average(value, size, device, group=None):
    tensor = torch.full((size,), value, device=device)
    dist.all_reduce(tensor, group=group)
    return tensor[0].item() / dist.get_world_size(group)


def train_step(model, optimizer, batch, pair, fault):
    device = batch.device
    loss = nn.functional.mse_loss(model(batch), batch)
    if fault == "hang":
        hang()
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    loss = loss.item()

    if fault == "group-hang":
        hang()
    if pair is not None:
        average(loss, 256, device, pair)
    average(loss, 1 << 20 if fault == "mismatch" else 1024, device)
    return average(loss, 1, device)  # NCCL may take a tree for one this small.


def shorten_timeouts(seconds, groups):
    """Starting up may take longer than the timeout that is to end a hang."""
    for group in groups:
        if group is not None:
            dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=seconds), group)


def main():
    arguments = parse_arguments()
    device = choose_device()
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    say(f"pid {os.getpid()}")
    members = [CULPRIT, dist.get_world_size() - 1]
    pair = dist.new_group(members, group_desc="pair") if members[0] != members[1] else None
    if dist.get_rank() not in members:
        pair = None

    layers = nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(arguments.layers)))
    model = nn.parallel.DistributedDataParallel(layers.to(device), bucket_cap_mb=1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    step_seconds = []
    for step in range(arguments.steps):
        began = time.monotonic()
        fault = arguments.fault if dist.get_rank() == CULPRIT and step >= arguments.fault_step else "healthy"
        if fault != "healthy" and step == arguments.fault_step:
            say("fault begins")
        delay = 0.1 * statistics.median(step_seconds[: arguments.fault_step]) if fault == "late" else 0
        time.sleep(arguments.load_ms / 1000 + delay)
        batch = torch.randn(arguments.batch, WIDTH, device=device)
        loss = train_step(model, optimizer, batch, pair, fault)
        step_seconds.append(time.monotonic() - began)
        if step == 0:
            shorten_timeouts(arguments.timeout, [dist.group.WORLD, pair])

    say(f"finished {arguments.steps} steps of {1000 * statistics.median(step_seconds):.2f} ms with loss {loss:.3f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
