"""The ways to get Tarsia into a C project, and the Debian package."""

import gzip
import re
import shutil
from pathlib import Path

import pytest
from installation import EXAMPLES, build_project, call

FASHION = EXAMPLES / "fashion-mnist"


def write_project(folder, finding, targets):
    """A program for each target, numbered from 0."""
    lines = ["cmake_minimum_required(VERSION 3.21)", "project(user LANGUAGES C)", *finding]
    for number, target in enumerate(targets):
        lines.append(f"add_executable(user{number} custom_operator.c)")
        lines.append(f"target_link_libraries(user{number} PRIVATE {target} m)")
    (folder / "CMakeLists.txt").write_text("\n".join(lines))
    shutil.copy(EXAMPLES / "custom_operator.c", folder)


def check_programs(build, count):
    for number in range(count):
        # tanh(1 + sin(1)^2)
        assert float(call(build / f"user{number}", 1).stdout) == pytest.approx(0.93641, abs=1e-4)


@pytest.mark.parametrize("name", ["Tarsia", "tarsia"])
def test_find_package(prefix, tmp_path, name):
    targets = [f"{name}::static", f"{name}::shared {name}::headers"]
    write_project(tmp_path, [f"find_package({name} 0.1 REQUIRED)"] * 2, targets)
    check_programs(build_project(tmp_path, tmp_path / "build", prefix), len(targets))


def test_find_package_refuses_another_version(prefix, tmp_path):
    write_project(tmp_path, ["find_package(Tarsia 99 REQUIRED)"], [])
    setting = f"-DCMAKE_PREFIX_PATH={prefix}"
    result = call("cmake", "-S", tmp_path, "-B", tmp_path / "build", setting, status=1)
    assert "not accepted" in result.stderr


def test_add_subdirectory(tmp_path):
    targets = ["Tarsia::static", "Tarsia::shared Tarsia::headers", "tarsia::static"]
    write_project(tmp_path, [f'add_subdirectory("{EXAMPLES.parent}" tarsia)'], targets)
    build = build_project(tmp_path, tmp_path / "build", "")
    check_programs(build, len(targets))
    # The project's own choices are left alone.
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (build / "CMakeCache.txt").read_text()
    assert not list(build.rglob("CPackConfig.cmake"))


def test_shared_library_is_versioned(prefix, tarsia):
    version = tarsia("--version").stdout.split()[1]
    soname = f"libtarsia.so.{version.split('.')[0]}"
    (link,) = prefix.rglob("libtarsia.so")
    assert link.resolve() == link.with_name(soname).resolve()
    assert link.resolve().name == f"libtarsia.so.{version}"
    assert f"soname: [{soname}]" in call("readelf", "--dynamic", link).stdout


def owner(library):
    """The Debian package that has a library, by its soname."""
    listing = call("dpkg-query", "--search", f"*-linux-*/{library}").stdout
    return {line.split(":")[0] for line in listing.splitlines()}


def test_the_command_does_not_link_the_libraries_that_it_loads_on_demand(binary):
    dynamic = call("readelf", "--dynamic", binary).stdout
    needed = re.findall(r"NEEDED.*\[(\w+)\.so", dynamic)
    assert "libc" in needed
    assert not {"libzip", "libsndfile"} & set(needed)


def test_debian_package(binary, tarsia, tmp_path):
    if not Path("/etc/debian_version").exists():
        pytest.skip("only Debian and its derivatives can make the package")
    call("cpack", "--config", binary.parent / "CPackConfig.cmake", "-B", tmp_path, cwd=tmp_path)
    (package,) = tmp_path.glob("tarsia_*.deb")
    call("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    usr = tmp_path / "root" / "usr"

    def field(name):
        return call("dpkg-deb", "--field", package, name).stdout.strip()

    assert f"tarsia {field('Version')}\n" == tarsia("--version").stdout
    for line in call("dpkg-deb", "--contents", package).stdout.splitlines():
        assert re.match(r"(lrwxrwxrwx|[d-]rwxr-xr-x|-rw-r--r--) root/root .* \./usr/", line)
    assert "ldconfig" in (tmp_path / "root" / "DEBIAN" / "triggers").read_text()

    depends = {entry.split()[0] for entry in re.split(r"[,|]", field("Depends"))}
    for path in usr / "bin" / "tarsia", *usr.rglob("*.so"):
        dynamic = call("readelf", "--dynamic", path).stdout
        for library in re.findall(r"NEEDED.*\[(.*)\]", dynamic):
            assert owner(library) & depends, library
    assert field("Recommends") in owner("libsndfile.so.1")

    share = usr / "share"
    assert "License: Apache-2.0" in (share / "doc/tarsia/copyright").read_text()
    manual = gzip.decompress((share / "man/man1/tarsia.1.gz").read_bytes())
    assert manual.decode() == tarsia("--manual").stdout
    assert (share / "zsh/vendor-completions/_tarsia").is_file()
    # The drop-in libraries would clash with other packages' files.
    assert [path.name for path in (usr / "include").iterdir()] == ["tarsia"]
    assert all(path.name.startswith("libtarsia") for path in usr.rglob("*.so"))

    arguments = ("run", FASHION / "model.tflite", "-i", FASHION / "images" / "bag.png", "--top", 1)
    labels = ("--labels", FASHION / "labels.txt")
    assert " bag " in call(usr / "bin" / "tarsia", *arguments, *labels, cwd=tmp_path).stdout
    write_project(tmp_path, ["find_package(Tarsia REQUIRED)"], ["Tarsia::shared"])
    check_programs(build_project(tmp_path, tmp_path / "build", usr), 1)
