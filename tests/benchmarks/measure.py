"""What the benchmarks share: CPU time and peak memory, of a call or a whole process, as ratios."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CONVEXCHECK = str(Path(sys.executable).with_name("convexcheck"))


@dataclass(frozen=True)
class Usage:
    """What a process cost, with the children that it waited for."""

    cpu: float
    wall: float
    megabytes: float
    output: str


def process_usage(command, codes=(0,)):
    """Run a command once. It must exit with one of `codes`: a failure is often fast."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output)
        _, status, used = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode not in codes:
        raise RuntimeError(f"{command} exited with {process.returncode}:\n{text}")
    megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Usage(used.ru_utime + used.ru_stime, wall, megabytes, text)


def compare_processes(*commands, repeats=7, codes=(0,)):
    """The median usage of each command. They run in turn, after one run each to warm the caches."""
    rounds = [[process_usage(command, codes) for command in commands] for _ in range(repeats + 1)]
    return [
        Usage(
            statistics.median(run.cpu for run in runs),
            statistics.median(run.wall for run in runs),
            max(run.megabytes for run in runs),
            runs[-1].output,
        )
        for runs in zip(*rounds[1:], strict=True)
    ]


def cpu_seconds(call, repeats=5):
    """The median CPU time of `call()` in this process."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return statistics.median(times)


def report(label, value, *, at_most=None, at_least=None):
    """Print a figure beside its target, and return whether it meets it."""
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    bounds = (("at most", at_most), ("at least", at_least))
    target = " and ".join(f"{words} {bound:g}" for words, bound in bounds if bound is not None)
    verdict = f"  (target: {target}; {'met' if met else 'MISSED'})" if target else ""
    print(f"{label}: {value:.3g}{verdict}")
    return met
