"""Times PyTorch on a real GPU, with takt and with the driver's own sharing. scripts/gpu-check runs this.

usage: gpu_frameworks.py TAKT SECONDS, where each measurement takes about that long.
"""

import contextlib
import json
import statistics
import subprocess
import sys
import time
from typing import Any, Callable, Dict, List, NamedTuple, Sequence

INFERENCE_PERIOD = 0.02
BACKGROUNDS = ["resnet", "resnet_graph", "transformer", "matmul", "small_kernels"]
BUDGETS = {"inference_graph": "4ms", "inference": "10ms"}

Step = Callable[[], Any]


class Figures(NamedTuple):
    rate: float
    p50: float
    p99: float


def make_training_step(model: Any, compute_loss: Step) -> Step:
    import torch

    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)

    def train() -> Any:
        optimizer.zero_grad()
        loss = compute_loss()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return train


def capture_step(step: Step) -> Step:
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):
        step()
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = step()

    def replay(owner_of_the_tensors: Step = step) -> Any:
        graph.replay()
        return output

    return replay


def make_step(name: str) -> Step:
    import torch
    import torchvision

    if name.endswith("_graph"):
        return capture_step(make_step(name.removesuffix("_graph")))
    if name == "matmul":
        matrix = torch.rand(16384, 16384, device="cuda", dtype=torch.bfloat16)
        return lambda: torch.mm(matrix, matrix)[0, :1]
    if name == "small_kernels":
        values = torch.zeros(256, device="cuda")
        return lambda: [values.neg_() for _ in range(1000)][-1]
    if name == "transformer":
        layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True)
        model = torch.nn.Sequential(torch.nn.TransformerEncoder(layer, 12), torch.nn.Linear(768, 32768))
        model, tokens = model.cuda().bfloat16(), torch.randn(8, 1024, 768, device="cuda", dtype=torch.bfloat16)
        return make_training_step(model, lambda: model(tokens).logsumexp(-1).mean())
    resnet = torchvision.models.resnet50().cuda()
    images = torch.randn(64 if name == "resnet" else 4, 3, 224, 224, device="cuda")
    if name == "resnet":
        return make_training_step(resnet, lambda: resnet(images).abs().mean())
    resnet.eval().requires_grad_(False)
    return lambda: resnet(images)


def serve_measurements(name: str) -> None:
    """Each line of input is a number of seconds to run for. CUDA starts at the first."""
    import takt_gpu
    import torchvision  # noqa: F401 (it is imported while the other workers are busy)

    period = INFERENCE_PERIOD if name in BUDGETS else 0
    step = None
    for line in sys.stdin:
        step = step or make_step(name)
        start = time.monotonic()
        responses: List[float] = []
        while time.monotonic() < start + float(line) or len(responses) < 8:
            release = time.monotonic()
            with takt_gpu.job():
                step().cpu()
            responses.append(time.monotonic() - release)
            if period:
                time.sleep(period - (time.monotonic() - start) % period)
        rate = len(responses) / (time.monotonic() - start)
        responses = sorted(responses[len(responses) // 10:])
        print(json.dumps(Figures(rate, statistics.median(responses), responses[len(responses) * 99 // 100])), flush=True)


class Comparison:
    def __init__(self, takt: str, seconds: float, stack: contextlib.ExitStack) -> None:
        def start_worker(name: str, options: Sequence[str] = ()) -> Any:
            prefix = [takt, "gpu", "run", *options, "--"] if options else []
            return stack.enter_context(subprocess.Popen([*prefix, sys.executable, __file__, name], text=True,
                                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE))

        self.seconds = seconds
        self.bare = {name: start_worker(name) for name in [*BACKGROUNDS, *BUDGETS]}
        self.managed = {name: start_worker(name, ["--weight", "70"]) for name in BACKGROUNDS}
        self.light_resnet = start_worker("resnet", ["--weight", "30"])
        self.jobs = {name: start_worker(name, ["--budget", budget, "--period", "20ms"])
                     for name, budget in BUDGETS.items()}
        self.alone: Dict[str, Figures] = {}
        self.measure(0, *self.bare.values(), *self.managed.values(), self.light_resnet)

    def measure(self, length: float, *workers: Any) -> List[Figures]:
        for worker in workers:
            print(length * self.seconds, file=worker.stdin, flush=True)
        return [Figures(*json.loads(worker.stdout.readline())) for worker in workers]

    def compare_alone(self) -> None:
        print("alone: ms a step, and the speed under takt as the median and range of 7 pairs (goal: 99%)")
        for name in BACKGROUNDS:
            pairs = [self.measure(0.1, self.bare[name]) + self.measure(0.1, self.managed[name]) for _ in range(7)]
            ratios = sorted(bare.p50 / managed.p50 for bare, managed in pairs)
            self.alone[name] = sorted(bare for bare, _ in pairs)[3]
            print(f"  {name:14} {self.alone[name].p50 * 1e3:6.2f} {ratios[3]:.1%} ({ratios[0]:.1%} to {ratios[-1]:.1%})")

    def compare_shares(self) -> None:
        print("ResNet-50's part of the pair's progress, and that progress against running in turn (goal: 2 points)")
        for name in BACKGROUNDS[1:]:
            cells = []
            for label, pair in (("driver", (self.bare["resnet"], self.bare[name])),
                                ("50:50", (self.managed["resnet"], self.managed[name])),
                                ("30:70", (self.light_resnet, self.managed[name]))):
                first, second = self.measure(0.4 if label == "driver" else 1, *pair)
                speeds = first.rate / self.alone["resnet"].rate, second.rate / self.alone[name].rate
                cells.append(f"{label} {speeds[0] / sum(speeds):5.1%} of {sum(speeds):6.1%}")
            print(f"  beside {name:14}", "   ".join(cells))

    def compare_latency(self, job: str, backgrounds: Sequence[str]) -> None:
        alone, = self.measure(1, self.bare[job])
        self.measure(0.2, self.jobs[job])
        managed, = self.measure(0.6, self.jobs[job])
        print(f"{job} at 50 Hz: p50 {alone.p50 * 1e3:.2f} ms and p99 {alone.p99 * 1e3:.2f} ms alone, and "
              f"{managed.p50 / alone.p50:.2f}x and {managed.p99 / alone.p99:.2f}x under takt. Beside each: p50, p99 "
              "and the background's use of the rest (goals: 1.15x, 1.5x beside a graph, 90%)")
        for name in backgrounds:
            cells = []
            for label, length, pair in (("driver", 0.4, (self.bare[job], self.bare[name])),
                                        ("takt", 1.4, (self.jobs[job], self.managed[name]))):
                first, second = self.measure(length, *pair)
                rest = second.rate / self.alone[name].rate / (1 - alone.p50 / INFERENCE_PERIOD)
                cells.append(f"{label} {first.p50 / alone.p50:5.2f}x {first.p99 / alone.p99:5.2f}x {rest:6.1%}")
            print(f"  {name:14}", "   ".join(cells))
        self.jobs[job].communicate()


if __name__ == "__main__":
    if len(sys.argv) == 2:
        serve_measurements(sys.argv[1])
    else:
        with contextlib.ExitStack() as workers:
            comparison = Comparison(sys.argv[1], float(sys.argv[2]), workers)
            comparison.compare_alone()
            comparison.compare_shares()
            comparison.compare_latency("inference_graph", BACKGROUNDS)
            comparison.compare_latency("inference", BACKGROUNDS[:2])
