"""An exported lesion network in 8-bit integers, which is quick enough to look at each image twice."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization

_BACKBONE = "/layer"


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, planes: Sequence[NDArray[np.float32]]) -> None:
        self._batches = ({"input": each[np.newaxis]} for each in planes)

    def get_next(self) -> dict[str, NDArray[np.float32]] | None:
        return next(self._batches, None)


def quantise(source: Path, examples: Sequence[NDArray[np.float32]], target: Path) -> None:
    """The stem and the head stay in floating point: they cost little, and rounded scores would tie."""
    with TemporaryDirectory() as folder:
        folded = Path(folder, "folded.onnx")
        quantization.quant_pre_process(source, folded, skip_symbolic_shape=True)
        quantization.quantize_static(
            folded,
            target,
            _Examples(examples),
            nodes_to_quantize=[
                node.name for node in onnx.load(folded).graph.node if node.name.startswith(_BACKBONE)
            ],
            per_channel=True,
            # With 7-bit weights no sum saturates, so processors with and without VNNI agree.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"CalibMovingAverage": True},
        )
