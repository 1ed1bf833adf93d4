"""`python -m benchmarks [PART]...` prints Markdown tables of speeds, and names the worst gap."""

import argparse
import importlib
import tempfile
from pathlib import Path

import linksim
from benchmarks import survey
from benchmarks.network_sizes import SIZES
from feedback.numerics.threads import cores
from linksim.console import stderr

RACES = (
    "end_to_end",
    "networks",
    "network-training",
    "channels",
    "cdl",
    "uplink",
    "downlink",
    "codebooks",
    "paths",
    "own-models",
)
USUAL_PARTS = (*RACES, "survey", "training")
PARTS = (*USUAL_PARTS, "gpu")
SIZED_RACES = tuple(f"{part}:{size}" for part in ("networks", "network-training") for size in SIZES)


def table(*header: str) -> None:
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")


def line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def races(parts: list[str]) -> str:
    table("Job", "Ours", "Peer", "Peer's speed", "Speed-up", "Goal", "Check")
    gaps = {}
    for part in parts:
        module, *sizes = part.split(":")
        for race in importlib.import_module(f"benchmarks.{module.replace('-', '_')}").races(*sizes):
            speed_up, speeds = (
                race.ours / race.peer,
                (f"{race.ours:,.0f} {race.unit}s/s", f"{race.peer:,.0f}"),
            )
            line(
                race.name,
                speeds[0],
                race.peer_name,
                speeds[1],
                f"{speed_up:.2f}×",
                f"{race.goal:g}×",
                race.note,
            )
            gaps[f"{race.name}, {speed_up:.2f}× against a goal of {race.goal:g}×"] = speed_up / race.goal
    return f"Furthest from its goal, or least past it: {min(gaps, key=gaps.__getitem__)}"


def stages() -> str:
    table("Part", "µs a drop", f"Python, {survey.DROPS} drops (s)", "Command (s)", "Time at 10× the …")
    growths, costs = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        linksim.export("cdl-c", data := Path(folder, "cdl.h5"), set={"drops": 10 * survey.DROPS})
        for timing in map(survey.measure, survey.cases(data)):
            name = timing.case.name
            each = ", ".join(f"{stage} {1e6 * s / survey.DROPS:,.0f}" for stage, s in timing.stage_s.items())
            growth = ", ".join(f"{way} {factor:.0f}×" for way, factor in timing.growth.items())
            line(name, each, f"{timing.python_s:.2f}", f"{timing.command_s:.1f}", growth)
            costs[name] = sum(timing.stage_s.values())
            growths |= {f"{name}, {x:.0f}× at 10× the {way}": x for way, x in timing.growth.items()}
    slowest, steepest = (max(found, key=found.__getitem__) for found in (costs, growths))
    return f"Slowest part: {slowest}\nSteepest growth: {steepest}"


def training() -> None:
    table("Codec", "Short fit, with set-up (s)", "Samples")
    for scheme, seconds, samples in survey.training_speeds():
        line(scheme, f"{seconds:.1f}", f"{samples:,}" if samples else "")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all but gpu"
    )
    parts = parser.parse_args().parts or USUAL_PARTS
    if unknown := set(parts) - {*PARTS, *SIZED_RACES}:
        parser.error(f"no part {unknown.pop()}; choose from {', '.join(PARTS + SIZED_RACES)}")
    stderr.quiet = True
    print(f"{cores()} cores")
    findings = (
        [races(chosen)]
        if (chosen := [part for part in parts if part in (*RACES, *SIZED_RACES, "gpu")])
        else []
    )
    if "survey" in parts:
        findings.append(stages())
    if "training" in parts:
        training()
    print("", *findings, sep="\n")


if __name__ == "__main__":
    main()
