"""The benchmarks' ctypes structs have their members where the C compiler puts them."""

import os
import subprocess
from pathlib import Path

from bench import libtarsia, trainer

INCLUDE = Path(__file__).parents[2] / "include"
MIRRORS = {
    "tarsia_core_limit": libtarsia.CoreLimit,
    "tarsia_error": libtarsia.Error,
    "tarsia_form": libtarsia.Form,
    "tarsia_id_list": libtarsia.IdList,
    "tarsia_input_shape": libtarsia.InputShape,
    "tarsia_memory": libtarsia.Memory,
    "tarsia_options": libtarsia.Options,
    "tarsia_shape": libtarsia.Shape,
    "tarsia_tensor": libtarsia.Tensor,
    "tarsia_batch": trainer.Batch,
    "tarsia_batch_output": trainer.BatchOutput,
    "tarsia_data_order": trainer.DataOrder,
    "tarsia_export_options": trainer.ExportOptions,
    "tarsia_normalization": trainer.Normalization,
    "tarsia_parameter": trainer.Parameter,
    "tarsia_train_options": trainer.TrainOptions,
    "tarsia_trainable": trainer.Trainable,
}


def test_offsets_and_sizes():
    lines = ['#include "tarsia/tarsia.h"']
    for struct, mirror in MIRRORS.items():
        for name, _ in mirror._fields_:
            member = getattr(mirror, name)
            offset = f"offsetof({struct}, {name}) == {member.offset}"
            size = f"sizeof((({struct} *)0)->{name}) == {member.size}"
            lines.append(f'_Static_assert({offset} && {size}, "{struct}.{name}");')
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    result = subprocess.run(
        command, input="\n".join(lines), capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
