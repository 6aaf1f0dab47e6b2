"""Checks on a real GPU that frameworks compute the same with and without takt. scripts/gpu-check runs this.

usage: framework_results.py TAKT. Each case runs in a process of its own, and under takt all run at once.
"""

import hashlib
import importlib.util
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

TIMEOUT_SECONDS = 150


def train_eagerly():
    import torch
    import torchvision

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    model = torchvision.models.resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batches = torch.utils.data.DataLoader(torch.randn(24, 3, 64, 64), batch_size=8, num_workers=2, pin_memory=True)
    losses = []
    for images in batches:
        optimizer.zero_grad()
        loss = model(images.cuda(non_blocking=True)).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def replay_graph():
    import torch

    state = torch.eye(512, device="cuda")
    weights = torch.linspace(-0.01, 0.01, 512 * 512, device="cuda").view(512, 512)
    (state @ weights).sum().item()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        state.add_((state @ weights).tanh())
    for _ in range(50):
        graph.replay()
    return state.sum().item()


def run_compiled():
    import torch

    function = torch.compile(lambda values: (values.cos() * 3).relu().sum(), mode="reduce-overhead")
    return [function(torch.full((2048,), float(step), device="cuda")).item() for step in range(5)]


def run_transformer():
    import torch

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda().bfloat16().eval()
    with torch.no_grad():
        return [model(torch.randn(2, length, 512).cuda().bfloat16())[0, 0, :8].tolist() for length in (64, 200, 1024)]


def run_profiler():
    import torch

    values = torch.arange(1000.0, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        values.sqrt().neg().max().item()
    return sorted(event.name for event in profile.events() if event.device_type.name == "CUDA")


def grow_segments():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch

    return [torch.full((size,), 2, device="cuda").sum().item() for size in (2**20, 2**27, 2**10)]


def reduce_with_nccl():
    os.environ["NCCL_SOCKET_IFNAME"] = "lo"
    import torch
    import torch.distributed as distributed

    distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
    values = torch.arange(64.0, device="cuda")
    distributed.all_reduce(values)
    distributed.destroy_process_group()
    return values.sum().item()


def run_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.numpy as numpy

    gradient = jax.jit(jax.grad(lambda matrix: (matrix @ matrix).sum()))
    return [jax.default_backend()] + [float(gradient(numpy.full((128, 128), step * 1.0)).sum()) for step in range(3)]


def run_cupy():
    import cupy

    return cupy.sort(cupy.abs(cupy.fft.rfft(cupy.arange(4096.0))))[-4:].tolist()


CASES = {case.__name__: (case, package) for case, package in [
    (train_eagerly, "torchvision"), (replay_graph, "torch"), (run_compiled, "triton"), (run_transformer, "torch"),
    (run_profiler, "torch"), (grow_segments, "torch"), (reduce_with_nccl, "torch"), (run_jax, "jax"),
    (run_cupy, "cupy")]}


def count_own_requests(takt):
    if "TAKT_GPU_ARBITER" not in os.environ:
        return 0
    status = json.loads(subprocess.check_output([takt, "gpu", "status", "--json", "--for", "1ms"]))
    return sum(client["requests"] for client in status["clients"] if client["pid"] == os.getpid())


def run_case(takt, prefix, name):
    try:
        process = subprocess.run([*prefix, sys.executable, __file__, takt, name], capture_output=True, text=True,
                                 timeout=TIMEOUT_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return {"error": "timeout"}
    return json.loads(process.stdout.splitlines()[-1]) if process.returncode == 0 else {"error": process.stderr[-400:]}


def compare_cases(takt):
    names = [name for name, (_, package) in CASES.items() if importlib.util.find_spec(package)]
    for name in CASES.keys() - names:
        print(f"{name}: skipped, since {CASES[name][1]} is not installed")
    with ThreadPoolExecutor(2 * len(CASES)) as pool:
        runs = {name: [pool.submit(run_case, takt, prefix, name) for prefix in ([], [takt, "gpu", "run", "--"])]
                for name in names}
    failure_count = 0
    for name, futures in runs.items():
        bare, managed = (future.result() for future in futures)
        is_same = "digest" in bare and bare["digest"] == managed.get("digest") and managed["requests"] > 0
        print(f"{name}: " + (f"the same, in {managed['requests']} requests" if is_same else f"{bare}, but {managed}"))
        failure_count += not is_same
    return 1 if failure_count else 0


if __name__ == "__main__":
    if len(sys.argv) == 2:
        sys.exit(compare_cases(sys.argv[1]))
    digest = hashlib.sha256(repr(CASES[sys.argv[2]][0]()).encode()).hexdigest()[:12]
    print(json.dumps({"digest": digest, "requests": count_own_requests(sys.argv[1])}))
