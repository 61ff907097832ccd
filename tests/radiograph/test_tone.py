import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nodulecad.radiograph.network.tone import usual_tone

THORAX = np.ones((256, 256), np.bool_)
RAMP = np.tile(np.linspace(0, 1, 384, dtype=np.float32), (384, 1))


@given(st.floats(0.5, 1.3))
def test_tone_curves_end_up_with_the_same_middle_grey(gamma):
    changed, plain = (np.median(usual_tone(field, THORAX)) for field in (RAMP**gamma, RAMP))
    np.testing.assert_allclose(changed, plain, atol=1e-3)


@given(st.floats(-0.25, 1.25))
def test_no_grey_is_lost_however_dark_or_bright_the_thorax(level):
    field = np.full((384, 384), level, np.float32)
    field[0] = np.linspace(-0.25, 1.25, 384)
    greys = usual_tone(field, THORAX)[0]
    assert (np.diff(greys) > 0).all()
    np.testing.assert_allclose(greys[[0, -1]], [-0.25, 1.25], atol=1e-6)
