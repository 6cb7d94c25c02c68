"""The objects in a skops file or a pickle."""

import io
import re
import warnings
import zipfile
from typing import Any

from plainsvm.errors import InputError
from plainsvm.tables.limits import check_unpacked_size
from plainsvm.text import listing
from plainsvm.trainer.importers.machines import Unsupported, importing

_ZIP = b"PK\x03\x04"
_PICKLE = (
    rb"\x80[\x02-\x05]"  # with a protocol number
    rb"|\x78[\x01\x5e\x9c\xda]|\x5d\0\0|\x04\x22\x4d\x18"  # compressed by joblib with zlib, lzma or lz4
    rb"|\(*ccopy_?reg\n|\([dl]p0\n|[}\]]q\0"  # in the two oldest protocols
)
_HARMLESS = re.compile(
    r"numpy\.dtype"
    r"|sklearn\.calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)"
    r"|sklearn\.model_selection\._split\.\w*(KFold|Split|Out)"
    r"|sklearn\.metrics\._scorer\._\w*Scorer"
    r"|sklearn\.metrics\._(classification|ranking)\.\w+_(score|loss)"
    r"|sklearn\.feature_selection\._(univariate_selection\.(f_classif|chi2)|mutual_info\.mutual_info_classif)"
    r"|sklearn\.compose\._column_transformer\.(make_column_selector|_RemainderColsList)"
    r"|imblearn\.pipeline\.Pipeline|imblearn\.(over_sampling|under_sampling|combine)\.[a-z_.]+\.[A-Z]\w+"
    r"|sklearn\.neighbors\._(kd_tree\.KD|ball_tree\.Ball)Tree|sklearn\.metrics\._dist_metrics\.EuclideanDistance\d*"
)
"""The parts of supported estimators that skops does not trust by itself. Samplers keep the trees, which never run."""


def holds_objects(content: bytes) -> bool:
    return content.startswith(_ZIP) or bool(re.match(_PICKLE, content))


def load_objects(title: str, content: bytes, allow_pickle: bool) -> Any:
    """Objects that were pickled into one file one after another come as a tuple."""
    if not (content.startswith(_ZIP) or allow_pickle):
        raise InputError(
            f"{title} is a pickle, and loading it runs whatever code it holds; "
            "if you trust it add --allow-pickle, or else save it with skops"
        )
    with importing(title, "skops file or pickle"), warnings.catch_warnings(action="ignore"):
        try:
            return _load_skops(title, content, allow_pickle) if content.startswith(_ZIP) else _load_pickle(content)
        except (ImportError, AttributeError) as error:
            raise Unsupported(
                f"it needs code that is not installed here ({error}); install the packages that saved it, in the same "
                "versions, or save it again where it was made, with a newer scikit-learn or as ONNX"
            ) from error


def _load_skops(title: str, content: bytes, trust_all: bool) -> Any:
    import skops.io

    check_unpacked_size(title, content)
    if "schema.json" not in zipfile.ZipFile(io.BytesIO(content)).namelist():
        raise Unsupported("it is a zip archive, but none that skops wrote")
    untrusted = skops.io.get_untrusted_types(data=content)
    if not trust_all and (unknown := [name for name in untrusted if not _HARMLESS.fullmatch(name)]):
        raise Unsupported(f"loading it could run code, in {listing(unknown)}; if you trust it, add --allow-pickle")
    return skops.io.loads(content, trusted=untrusted)


def _load_pickle(content: bytes) -> Any:
    import joblib

    stream = io.BufferedReader(io.BytesIO(content))  # joblib rewinds a stream into which it cannot peek
    objects = [joblib.load(stream)]
    while content.startswith(b"\x80") and stream.peek(1).startswith(b"\x80"):
        objects.append(joblib.load(stream))
    return tuple(objects) if len(objects) > 1 else objects[0]
