"""The build files and examples under the real tools. Every folder has an awkward name."""

import json
import os
import re
import select
import subprocess
from pathlib import Path

import pytest

import plainsvm
from plainsvm.codegen.analysis.probes import probe_rows
from plainsvm.prediction.runs import predict_runs
from support import PLAINSVM, missing, tool
from support.kinds import KINDS

AWKWARD = "it's a (né) & co"
MODEL = KINDS["rbf"].replace(classes=("alpha-cells", "beta-cells", "gamma-cells"))
OTHER = MODEL.replace(intercepts=[9.0, 9.0, 9.0])
ARDUINO = Path("/usr/share/arduino/hardware")


def run(folder, program, *arguments):
    command = [program if "/" in str(program) else tool(program), *map(str, arguments)]
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def printed(model):
    """What an example must print, by the float64 model."""
    (index,) = plainsvm.predict(model, probe_rows(model, 1)).class_index
    return f"model {model.identifier}: self test passed\nclass {model.classes[index]}, certain\n"


@pytest.fixture
def folder(tmp_path):
    plainsvm.generate(MODEL, tmp_path / AWKWARD, "m", firmware=True)
    return tmp_path / AWKWARD


def test_the_cmake_example_runs_under_qemu_even_in_a_project_with_fast_math(folder):
    tool("arm-none-eabi-gcc"), tool("qemu-system-arm")
    example = folder / "m_firmware/cmake"
    flags = ("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_FLAGS_RELEASE=-Ofast -flto -Wall -Wextra -Werror")
    run(example, "cmake", "-B", "build", "-DCMAKE_TOOLCHAIN_FILE=qemu/toolchain.cmake", *flags)
    assert printed(MODEL) in run(example, "cmake", "--build", "build", "--target", "run")
    assert "vmul.f32" in run(example, "arm-none-eabi-objdump", "-d", "build/example")


@pytest.mark.parametrize(("generator", "program"), [("Unix Makefiles", "make"), ("Ninja", "ninja")])
def test_cmake_generates_again_exactly_when_the_model_changes(folder, generator, program):
    tool(program)
    example, model = folder / "m_firmware/cmake", folder / "my model.json"
    MODEL.save(model)
    run(example, "cmake", "-G", generator, "-B", "build", f"-DM_MODEL={model}", f"-DPLAINSVM_EXECUTABLE={PLAINSVM}")
    build = ("cmake", "--build", "build", "--target", "run")
    assert printed(MODEL) in run(example, *build)
    OTHER.save(model)
    assert printed(OTHER) in run(example, *build)
    model.touch()
    assert "Generating the classifier" in run(example, *build)
    assert "Generating the classifier" not in run(example, *build)
    KINDS["rbf"].save(model)
    with pytest.raises(AssertionError, match="another interface"):
        run(example, *build)


def test_make_builds_the_example_and_generates_again_when_the_model_changes(folder):
    example, model = folder / "m_firmware/make", folder / "new.json"
    assert run(example, "make", "-s", "run") == printed(MODEL)
    OTHER.save(model)
    following = ("make", "M_MODEL=../../new.json", f"PLAINSVM={PLAINSVM}")
    run(example, *following)
    assert run(example, "./example") == printed(OTHER)
    model.touch()
    assert " generate " in run(example, *following)
    run(example, *following, "--question")


def test_make_takes_awkward_paths_as_text(folder):
    escaped = AWKWARD.replace(" ", "\\ ")
    OTHER.save(folder / "new.json")
    example = (folder / "m_firmware/make/Makefile").read_text()
    settings = f"M_DIR = {escaped}\nM_MODEL = {escaped}/new.json\ninclude {escaped}/m.mk"
    (folder.parent / "Makefile").write_text(example.replace("include ../../m.mk", settings))
    (folder.parent / "main.c").write_text('#include "m.h"\n#include <stdio.h>\nint main(void) { puts(M_MODEL_ID); }\n')
    os.utime(folder / "m.h", (0, 0))
    assert run(folder.parent, "make", "-s", "run", f"PLAINSVM={PLAINSVM}").endswith(OTHER.identifier + "\n")


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_the_example_of_a_model_that_aligns_counts_a_run(tmp_path, arithmetic):
    model = KINDS["alignment"]
    plainsvm.generate(model, tmp_path, "m", arithmetic, firmware=True)
    output = run(tmp_path / "m_firmware/make", "make", "-s", "run", "CFLAGS=-Wall -Wextra -Werror")
    _, (expected,) = predict_runs(model, probe_rows(model, 4))
    assert [int(count) for count in re.findall(r"class \w: (\d+)", output)] == list(expected.counts)
    assert sum(expected.counts) == 4
    assert output.endswith(f"verdict {int(expected.verdict)}\n")


def serial_output(image, lines):
    """A sketch never ends, so the simulator is stopped when it has printed enough."""
    command = [tool("simavr"), "-m", "atmega328p", "-f", "16000000", image]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, bufsize=0) as simulator:
        seen = b""
        while seen.count(b"\n") < lines and select.select([simulator.stderr], [], [], 60)[0]:
            seen += (chunk := simulator.stderr.read(1000))
            if not chunk:
                break
        simulator.kill()
    return re.sub(r"\x1b\[\d+m|\.\.(?=\n)", "", seen.decode())


@pytest.mark.parametrize(("kind", "arithmetic"), [("rbf", "float32"), ("alignment", "fixed"), ("window", "fixed")])
def test_the_arduino_sketch_builds_for_an_uno_and_runs(tmp_path, kind, arithmetic):
    if not (ARDUINO / "arduino/avr").is_dir():
        missing("Debian's arduino-core-avr")
    plainsvm.generate(KINDS[kind], tmp_path / "a folder", "m", arithmetic, firmware=True)
    firmware, build = tmp_path / "a folder/m_firmware", tmp_path / "build"
    on_host = run(firmware / "make", "make", "-s", "run", "CFLAGS=-O0")
    build.mkdir()
    sketch, state = ("Stream", 8 * 2 * 4 + 24 * 4 + 12) if kind == "window" else ("Classify", 0)
    assert f"examples/{sketch}" in (firmware / "arduino/platformio.ini").read_text()
    report = run(
        firmware / "arduino",
        *("arduino-builder", "-compile", "-fqbn", "arduino:avr:uno", "-libraries", ".", "-build-path", build),
        *("-hardware", ARDUINO, "-hardware", "/usr/share/arduino-builder", "-tools", "/usr/bin"),
        *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),  # Debian's own core needs it
        f"m/examples/{sketch}/{sketch}.ino",
    )
    # The core's serial buffers take 184 bytes, and the example's rows and class names the rest: no table is in RAM.
    assert int(re.search(r"Global variables use (\d+) bytes", report)[1]) < 280 + state
    assert serial_output(build / f"{sketch}.ino.elf", on_host.count("\n")) == on_host


def test_the_platformio_and_zephyr_files_name_what_exists(folder):
    """Neither tool runs here, since each downloads its own toolchain."""
    arduino, zephyr = folder / "m_firmware/arduino", folder / "m_firmware/zephyr"
    settings = dict(re.findall(r"^(\w+) = (.*)", (arduino / "platformio.ini").read_text(), re.MULTILINE))
    library = arduino / settings["lib_deps"].removeprefix("symlink://")
    assert (arduino / settings["src_dir"] / "Classify.ino").is_file()
    assert (library / "src" / json.loads((library / "library.json").read_text())["headers"]).is_file()

    module = dict(re.findall(r"(\w+): (.*)", (zephyr / "zephyr/module.yml").read_text()))
    script = (zephyr / module["cmake"] / "CMakeLists.txt").read_text()
    (option,) = re.findall(r"^config (\w+)", (zephyr / module["kconfig"]).read_text(), re.MULTILINE)
    assert f"if(CONFIG_{option})" in script
    assert f"CONFIG_{option}=y" in (zephyr / "sample/prj.conf").read_text()


MOCK_ZEPHYR = """
# As in Zephyr, the project's flags reach each library through the interface that it links, and so follow its own.
cmake_minimum_required(VERSION 3.20)
project(mock C)
add_library(zephyr_interface INTERFACE)
target_compile_options(zephyr_interface INTERFACE -O2 -ffast-math -ffp-contract=fast)
function(zephyr_include_directories)
    target_include_directories(zephyr_interface INTERFACE ${ARGN})
endfunction()
macro(zephyr_library_named library)
    set(current ${library})
    add_library(${library} STATIC "")
    target_link_libraries(${library} PUBLIC zephyr_interface)
endmacro()
function(zephyr_library_sources)
    target_sources(${current} PRIVATE ${ARGN})
endfunction()
set(CONFIG_PLAINSVM_M y)
add_subdirectory(zephyr)
add_executable(app zephyr/sample/src/main.c)
target_link_libraries(app PRIVATE plainsvm_m)
"""


def test_the_zephyr_module_is_right_in_a_project_with_fast_math(folder):
    project = folder / "m_firmware"
    (project / "CMakeLists.txt").write_text(MOCK_ZEPHYR)
    run(project, "cmake", "-B", "build")
    run(project, "cmake", "--build", "build")
    assert run(project, "build/app") == printed(MODEL)

    script = project / "zephyr/CMakeLists.txt"
    script.write_text(script.read_text().replace("-fno-fast-math;", ""))
    run(project, "cmake", "-B", "build")
    with pytest.raises(AssertionError, match="must be compiled without -ffast-math"):
        run(project, "cmake", "--build", "build")


TWO_MODELS = """
#include <cstdio>
#include "m.h"
#include "n.h"

int main()
{
    std::printf("%s %d %s %d %s\\n", M_MODEL_ID, m_self_test(), N_MODEL_ID, n_self_test(), m_class_name(1));
}
"""
CPLUSPLUS_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(two CXX)
include(m.cmake)
include(n.cmake)
include(n.cmake)
add_executable(m two.cpp)
target_compile_options(m PRIVATE -std=c++11 -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(m PRIVATE plainsvm::m plainsvm::n)
"""


def test_two_models_from_one_folder_link_into_one_cplusplus_program(folder):
    tool("g++")
    other = KINDS["alignment"]
    plainsvm.generate(other, folder, "n", "fixed")
    (folder / "two.cpp").write_text(TWO_MODELS)
    (folder / "CMakeLists.txt").write_text(CPLUSPLUS_PROJECT)
    run(folder, "cmake", "-B", "build")
    run(folder, "cmake", "--build", "build")
    assert run(folder, "build/m") == f"{MODEL.identifier} 0 {other.identifier} 0 beta-cells\n"
    run(folder, "gcc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "-include", "m.c", "n.c")


@pytest.mark.parametrize("compiler", ["gcc -O0", "g++ -O0", "clang -O0", "arm-none-eabi-gcc -Os", "avr-gcc -Os"])
def test_class_names_are_in_an_object_only_if_it_asks_for_them(folder, compiler):
    (folder / "silent.c").write_text('#include "m.h"\nint check(void) { return m_self_test(); }\n')
    (folder / "asking.c").write_text('#include "m.h"\nconst char *label(int32_t k) { return m_class_name(k); }\n')
    run(folder, *compiler.split(), "-c", "m.c", "silent.c", "asking.c")
    assert [name for name in ("m", "silent", "asking") if b"beta-cells" in (folder / f"{name}.o").read_bytes()] == [
        "asking"
    ]


def test_the_cmake_example_generates_again_with_the_same_options(tmp_path):
    plainsvm.generate(MODEL, tmp_path, "m", firmware=True, without=["runs"], shortcut=64)
    example, given = tmp_path / "m_firmware/cmake", f"-DM_MODEL={tmp_path / 'm.model.json'}"
    run(example, "cmake", "-B", "build", given, f"-DPLAINSVM_EXECUTABLE={PLAINSVM}")
    run(example, "cmake", "--build", "build", "--target", "plainsvm_m")
    assert (example / "build/plainsvm/m/m.c").read_text() == (tmp_path / "m.c").read_text()
