"""Section 4.6: a cheap first classifier, which drops most blobs before the filter bank runs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.scale_space.classification import Classifier
from nodulecad.radiograph.scale_space.feature_extraction import Features


@dataclass(frozen=True, kw_only=True, eq=False)
class Selector:
    """A classifier on the 13 selection features, and the least posterior that it keeps."""

    classifier: Classifier
    threshold: float

    def keeps(self, features: Features) -> NDArray[np.bool_]:
        return self.classifier.posterior(features) >= self.threshold
