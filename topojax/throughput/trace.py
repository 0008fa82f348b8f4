"""A profile in which each kernel is named after the rules that it works out."""

import gzip
import json
import re
from collections.abc import Mapping
from pathlib import Path

import jax

from topojax.io.files import write_bytes
from topojax.throughput.workload import Workload

FILE_NAME = "perfetto_trace.json.gz"
_COMPUTATION = re.compile(r"^(?:ENTRY )?%?([\w.-]+) \(.*?\{\n(.*?)^\}", re.M | re.S)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%?([\w.-]+) = (.*)$", re.M)
_RULE = re.compile(r"rule\.(\w+)")


def profile(workload: Workload, folder: Path) -> None:
    with jax.profiler.trace(folder, create_perfetto_trace=True):
        workload.rate(0.02)
    path = max(folder.rglob(FILE_NAME))
    trace = json.loads(gzip.decompress(path.read_bytes()))
    rules = _rules(workload.compiled.as_text())
    for event in trace["traceEvents"]:
        if found := rules.get(event.get("args", {}).get("hlo_op")):
            event["name"] = f"{found} ({event['name']})"
    write_bytes(path, gzip.compress(json.dumps(trace).encode()))


def _rules(program: str | None) -> Mapping[str, str]:
    """For each instruction of a compiled program, the rules that have been fused into it."""
    bodies, rules = dict(_COMPUTATION.findall(program or "")), {}
    for name, text in _INSTRUCTION.findall(program or ""):
        text += "".join(bodies.get(callee, "") for callee in re.findall(r"calls=%?([\w.-]+)", text))
        rules[name] = " + ".join(dict.fromkeys(_RULE.findall(text)))
    return rules
