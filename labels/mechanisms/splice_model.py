"""Local splice scores from the CI-SpliceAI network (Strauch et al. 2022, CC BY 4.0).

Only the weights in the ``cispliceai`` wheel are used. Its code needs TensorFlow and is never imported.
"""

from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from labels.core.errors import UsageError
from labels.core.runtime import cache_root, import_openvino

CONTEXT_BP = 5000  # The network reads this far to each side of a base that it scores.
REACH_BP = 50
FLANK_BP = CONTEXT_BP + REACH_BP


class SpliceModel:
    """Scores a variant as the largest change in acceptor or donor probability within 50 bp."""

    def __init__(self) -> None:
        package = find_spec("cispliceai")
        if package is None or package.origin is None or find_spec("openvino") is None:
            raise UsageError('--splice-model needs the splice extra: pip install "genoslide[splice]"')
        self._weights = Path(package.origin).parent / "data" / "CI-SpliceAI.pb"

    @cached_property
    def _network(self) -> Any:
        """Converting the network takes as long as scoring a dozen variants, so OpenVINO keeps the result."""
        # Scores sit beside a cut-off, so they must not depend on whether the CPU has bf16.
        options = {"INFERENCE_PRECISION_HINT": "f32", "CACHE_DIR": str(cache_root() / "splice")}
        return import_openvino().Core().compile_model(str(self._weights), "CPU", options)

    def score(self, left: str, ref: str, alt: str, right: str, *, reverse: bool) -> float:
        """Score ``ref`` to ``alt`` between two flanks of ``FLANK_BP`` bases, all on the forward strand."""
        before = self._predict(left + ref + right, reverse)
        after = self._predict(left + alt + right, reverse)
        return float(np.abs(_one_row_for_allele(after) - _one_row_for_allele(before)).max())

    def _predict(self, sequence: str, reverse: bool) -> np.ndarray:
        letters = np.frombuffer(sequence.upper().encode(), dtype=np.uint8)
        one_hot = (letters[:, None] == np.frombuffer(b"ACGT", dtype=np.uint8)).astype(np.float32)
        if reverse:
            one_hot = one_hot[::-1, ::-1]
        acceptor_and_donor: np.ndarray = self._network(np.ascontiguousarray(one_hot[None]))[0][0, :, 1:]
        return acceptor_and_donor


def _one_row_for_allele(scores: np.ndarray) -> np.ndarray:
    """Pool the allele's own bases, so that alleles of any length line up with their flanks."""
    allele = scores[REACH_BP:-REACH_BP].max(axis=0, initial=0)
    return np.vstack([scores[:REACH_BP], allele, scores[-REACH_BP:]])
