"""The same SVM as C from CMSIS-DSP, m2cgen and micromlgen, which are fetched from PyPI when they are first needed.

Each build is `int predict(const T *row, int *class_index)`. The peers get rows that are already scaled, at no cost.
"""

import subprocess
import sys
import tarfile
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import combinations

import numpy as np

CMSIS_VERSION = "1.10.3"
GENERATORS = ("m2cgen==0.10.0", "micromlgen==1.1.28")
SINGLE_PRECISION = "#include <math.h>\n#define double float\n#define exp expf\n#define pow powf\n"


@dataclass(frozen=True)
class Build:
    name: str
    sources: dict[str, str]
    input_type: type = np.float32
    flags: tuple[str, ...] = ()


def fetch(folder):
    def pip(*arguments):
        subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), "--quiet", "--no-deps"], check=True)

    if not (folder / f"cmsisdsp-{CMSIS_VERSION}").exists():
        pip("download", "--no-binary", "cmsisdsp", "--dest", folder, f"cmsisdsp=={CMSIS_VERSION}")
        with tarfile.open(folder / f"cmsisdsp-{CMSIS_VERSION}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    if not (folder / "python").exists():
        pip("install", "--target", folder / "python", *GENERATORS)
    sys.path.append(str(folder / "python"))


def builds(svc, folder):
    """The generators write double precision, which these chips lack, so each is also forced to single precision."""
    yield cmsis(svc, folder / f"cmsisdsp-{CMSIS_VERSION}")
    yield m2cgen(svc)
    yield _in_single_precision(m2cgen(svc))
    yield micromlgen(svc, "arduino")
    yield _in_single_precision(micromlgen(svc, "attiny"))  # the other variant passes doubles through `...`


def _in_single_precision(build):
    return replace(
        build,
        name=f"{build.name}, forced to float",
        sources={name: SINGLE_PRECISION + text for name, text in build.sources.items()},
        input_type=np.float32,
        flags=("-fsingle-precision-constant",),
    )


def _voting(n_classes, first_wins):
    """The end of `predict`. `first_wins` is a C condition on the number of the `pair`."""
    return f"""
    int votes[{n_classes}] = {{0}}, pair = 0, best = 0;
    for (int first = 0; first < {n_classes}; first++)
        for (int second = first + 1; second < {n_classes}; second++, pair++)
            votes[({first_wins}) ? first : second]++;
    for (int k = 1; k < {n_classes}; k++)
        if (votes[k] > votes[best]) best = k;
    *class_index = best;
    return 0;
}}
"""


def cmsis(svc, root):
    """Its SVM has two classes, so each pair gets an instance, with only the vectors that the pair uses."""

    def floats(values):
        return "{" + ", ".join(f"{value:.9e}f" for value in np.ravel(values)) + "}"

    n_classes, starts = len(svc.classes_), np.cumsum([0, *svc.n_support_])
    sign = -1 if n_classes == 2 else 1  # scikit-learn turns the signs of a two-class model
    tables, instances = [], []
    for pair, (first, second) in enumerate(combinations(range(n_classes), 2)):
        weights = np.zeros(starts[-1])
        for own, row in ((first, second - 1), (second, first)):
            weights[starts[own] : starts[own + 1]] = sign * svc.dual_coef_[row, starts[own] : starts[own + 1]]
        used = np.flatnonzero(weights)
        tables.append(f"static const float weights{pair}[] = {floats(weights[used])};")
        tables.append(f"static const float vectors{pair}[] = {floats(svc.support_vectors_[used])};")
        instances.append(
            f"{{{len(used)}, {svc.n_features_in_}, {sign * svc.intercept_[pair]:.9e}f, "
            f"weights{pair}, vectors{pair}, outcomes, {svc.gamma:.9e}f}}"
        )
    source = "\n".join(
        [
            '#include "dsp/svm_functions.h"',
            *tables,
            "static const int32_t outcomes[] = {0, 1};",
            f"static const arm_svm_rbf_instance_f32 pairs[] = {{{', '.join(instances)}}};",
            "int predict(const float *row, int *class_index) {",
            "    int32_t outcome;",
            _voting(n_classes, "arm_svm_rbf_predict_f32(&pairs[pair], row, &outcome), outcome"),
        ]
    )
    library = (root / "Source/SVMFunctions/arm_svm_rbf_predict_f32.c").read_text(encoding="utf-8")
    # This macro is the library's own switch for building without CMSIS-Core, which the SVM does not use.
    flags = (f"-I{root / 'Include'}", f"-I{root / 'PrivateInclude'}", "-D__GNUC_PYTHON__")
    return Build("CMSIS-DSP", {"predict.c": source, "library.c": library}, flags=flags)


def m2cgen(svc):
    n_classes = len(svc.classes_)
    sys.setrecursionlimit(100_000)  # it nests one call for each vector
    source = import_module("m2cgen").export_to_c(svc) + "\nint predict(double *row, int *class_index) {\n"
    if n_classes == 2:
        source += "    *class_index = score(row) > 0;\n    return 0;\n}\n"
    else:
        source += f"    double scores[{len(svc.intercept_)}];\n    score(row, scores);"
        source += _voting(n_classes, "scores[pair] > 0")
    return Build("m2cgen", {"predict.c": source}, np.float64)


def micromlgen(svc, platform):
    """With two classes its intercept has the wrong sign, which costs accuracy wherever that is not near zero."""
    header = import_module("micromlgen").port(svc, platform=platform).replace("#pragma once", "")
    source = f"""#include <math.h>
#include <stdarg.h>
#include <stdint.h>
{header.replace("#include <cstdarg>", "")}
extern "C" int predict(float *row, int *class_index) {{
    *class_index = Eloquent::ML::Port::SVM().predict(row);
    return 0;
}}
"""
    return Build("micromlgen", {"predict.cpp": source})
