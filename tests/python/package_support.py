"""Writes nnpackages, as folders and as zips."""

import io
import json
import zipfile

import h5py
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from cli_support import pack

MANIFEST = "metadata/MANIFEST"


def package_files(models, configs=(), **keys):
    """Paths and their bytes. Keywords go into the manifest, with '-' for '_'."""
    files = {
        f"{number}.tflite": model if isinstance(model, bytes) else pack(model)
        for number, model in enumerate(models)
    }
    settings = {f"{number}.cfg": text.encode() for number, text in enumerate(configs)}
    manifest = {"major-version": "1", "models": list(files), "configs": list(settings)}
    manifest |= {key.replace("_", "-"): value for key, value in keys.items()}
    files |= {f"metadata/{name}": text for name, text in settings.items()}
    return files | {MANIFEST: json.dumps(manifest).encode()}


def link(source, *targets):
    return {"from": source, "to": list(targets)}


def as_folder(space, files):
    for name, content in files.items():
        path = space.folder / "package" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return "package"


def zip_bytes(entries, compression=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in entries:
            archive.writestr(name, content)
    return stream.getvalue()


def as_zip(space, files):
    return space.write("package.zip", zip_bytes(files.items()))


def litert_run(model, *inputs):
    interpreter = Interpreter(
        model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    for detail, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], values)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def read_values(path):
    with h5py.File(path) as file:
        return [np.float32(file["value"][str(index)]) for index in range(len(file["value"]))]
