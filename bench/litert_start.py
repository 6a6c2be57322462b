"""One cold start of LiteRT, for bench.starts. Prints what `tarsia bench --json` would."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tarsia.versus.litert_peer import open_interpreter
from tarsia.versus.starts import measure_start

from bench.litert import fill_inputs


def prepare(interpreter: Any) -> Callable[[], object]:
    fill_inputs(interpreter)
    run: Callable[[], object] = interpreter.invoke
    return run


if __name__ == "__main__":
    path, threads = Path(sys.argv[1]), int(sys.argv[2])
    print(json.dumps(measure_start(lambda: open_interpreter(path, threads), prepare)))
