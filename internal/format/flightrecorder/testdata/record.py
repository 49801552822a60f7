"""Runs small gloo jobs on loopback, and saves each rank's flight recorder as a pickle and as JSON.

Usage: python record.py FOLDER
"""

import contextlib
import datetime
import importlib
import json
import os
import pickle
import signal
import struct
import sys
import tempfile
import threading
import time

import torch
import torch.distributed as dist

SECONDS_TO_DUMP = 5


def train_step(group=None, elements=1024):
    dist.all_reduce(torch.ones(elements), group=group)


def load_batch():
    time.sleep(3600)


def healthy(rank):
    """Every kind of collective, with sizes that rightly differ, and sends that only some ranks make."""
    pair = dist.new_group([0, 2], group_desc="pair")
    parts = [torch.ones(2) for _ in range(3)]
    train_step()
    dist.barrier()
    dist.broadcast(torch.ones(2, 3, dtype=torch.int64), 1)
    dist.reduce(torch.ones(5, dtype=torch.bfloat16), 1)
    dist.all_gather(parts, torch.ones(2))
    dist.gather(torch.ones(2), parts if rank == 0 else None, 0)
    dist.scatter(torch.ones(2), parts if rank == 0 else None, 0)
    dist.all_to_all_single(torch.ones(6), torch.ones(3 * (rank + 1)), [1, 2, 3], [rank + 1] * 3)
    if rank == 0:
        dist.send(torch.ones(3), 1)
    if rank == 1:
        dist.recv(torch.ones(3), 0)
    if rank != 1:
        train_step(pair)
    train_step()


def hang(rank):
    for step in range(5):
        if rank == 2 and step == 3:
            load_batch()
        train_step()


def mismatch(rank):
    """Gloo aborts on data of the wrong size. So the ranks launch in turn, and each is stopped before any arrives."""
    for _ in range(3):
        train_step()
    time.sleep(1.5 * rank)
    dist.all_reduce(torch.ones(512 if rank == 1 else 1024), async_op=True)


def timed_out(rank):
    """The same hang, dumped after the others have given up."""
    dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=1))
    with contextlib.suppress(RuntimeError):
        hang(rank)


def second_group(rank):
    low, high = dist.new_group([0, 1]), dist.new_group([2, 3])
    for step in range(5):
        if rank == 3 and step == 2:
            load_batch()
        train_step(low if rank < 2 else high, 256)
        train_step()


def without_paths(pickled):
    """Rewrites the frames' file names in place, which keeps the pickle as PyTorch laid it out."""
    for root in (os.path.dirname(os.path.dirname(torch.__file__)), os.path.dirname(os.path.abspath(__file__))):
        prefix = root.encode() + b"/"
        while (at := pickled.find(prefix)) >= 0:
            (length,) = struct.unpack("<I", pickled[at - 4 : at])
            pickled = pickled[: at - 4] + struct.pack("<I", length - len(prefix)) + pickled[at + len(prefix) :]
    return pickled


def save(path, data):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)


def dump_and_stop(job, rank):
    c10d = torch._C._distributed_c10d
    folder = f"{sys.argv[1]}/{job.__name__}"
    pickled = without_paths(c10d._dump_fr_trace())
    save(f"{folder}/pickle/rank_{rank}", pickled)
    save(f"{folder}/json/rank_{rank}.json", c10d._dump_fr_trace_json())
    if job is hang and rank == 0:
        loaded = pickle.loads(pickled)
        save(f"{sys.argv[1]}/converted/rank_0.pkl", pickle.dumps(loaded, protocol=5))
        save(f"{sys.argv[1]}/converted/rank_0.json", json.dumps(loaded, indent=2).encode())
    # Leaving would end the other ranks' waits.
    os.kill(os.getpid(), signal.SIGSTOP)


def run_rank(job, rank, ranks, store):
    dist.init_process_group("gloo", store, datetime.timedelta(minutes=10), ranks, rank)
    timer = threading.Timer(SECONDS_TO_DUMP, dump_and_stop, (job, rank))
    timer.start()
    job(rank)
    if job is mismatch:
        dump_and_stop(job, rank)
    timer.join()


def run(job, ranks):
    with tempfile.TemporaryDirectory() as scratch:
        pids = []
        for rank in range(ranks):
            pids.append(os.fork())
            if pids[-1] == 0:
                try:
                    run_rank(job, rank, ranks, f"file://{scratch}/store")
                finally:
                    os._exit(1)
        for pid in pids:
            os.waitpid(pid, os.WUNTRACED)
        for pid in pids:
            os.kill(pid, signal.SIGKILL)


os.environ["GLOO_SOCKET_IFNAME"] = "lo"
# The first dump with stacks would import this, which takes seconds.
importlib.import_module("torch._inductor.codecache")
run(healthy, 3)
run(hang, 4)
run(mismatch, 3)
run(second_group, 4)
run(timed_out, 3)
