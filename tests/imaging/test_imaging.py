import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaphase.imaging import jpeg
from metaphase.imaging.augment import defocus, turn
from metaphase.imaging.mask import Mask
from metaphase.imaging.matching import match
from metaphase.imaging.pixels import BlockPixels
from metaphase.imaging.stain import Stain, random_stain, transfer
from metaphase.imaging.windows import windows

NOISE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


@given(st.integers(0, 127), st.integers(0, 95), st.integers(1, 150), st.integers(1, 150), st.integers(5, 64))
def test_blocks_read_as_one_image_on_white(x, y, width, height, side):
    pixels = BlockPixels(128, 96, (side, side), lambda column, row: NOISE[row * side :, column * side :][:side, :side])
    expected = np.pad(NOISE, ((0, 150), (0, 150), (0, 0)), constant_values=255)[y : y + height, x : x + width]
    assert np.array_equal(pixels.read(x, y, width, height), expected)


def test_jpeg_blocks_do_not_depend_on_their_tile():
    assert np.array_equal(jpeg.round_trip(NOISE)[32:80, 16:64], jpeg.round_trip(NOISE[32:80, 16:64]))


@given(st.floats(1, 700), st.floats(0.3, 9))
def test_coverage_adds_up_to_the_area(step, scale):
    mask = Mask(NOISE[..., 0] > 100, 128 * scale, 96 * scale)
    assert mask.coverage(step * scale).sum() * (step * scale) ** 2 / 1e6 == pytest.approx(mask.area_mm2(1), rel=1e-5)


def test_the_eight_views_differ():
    assert len({turn(NOISE[:64, :64], view).tobytes() for view in range(8)}) == 8


def test_defocus_softens_without_darkening():
    assert defocus(NOISE, 3).std() < defocus(NOISE, 1).std() < NOISE.std()
    assert defocus(NOISE, 3).mean() == pytest.approx(NOISE.mean(), abs=0.5)


def test_transfer_reaches_the_drawn_stain(drawn):
    image, target = drawn[0][300:500, 400:600], random_stain(np.random.default_rng(1))
    assert Stain.of(transfer(image, Stain.of(image), target)).mean == pytest.approx(target.mean, abs=2)


def test_matching_is_greedy_in_the_order_of_the_truth():
    truth, predicted = np.array([[0, 0], [20, 0], [500, 0]]), np.array([[18, 0], [531, 0]])
    assert match(truth, predicted, 0.25).tolist() == [0, -1, -1]


@given(st.integers(0, 999), st.integers(1, 40), st.floats(0, 3), st.floats(0, 50))
def test_windows_hold_each_set_cell_once_and_cost_no_more_than_a_grid(seed, side, margin, overhead):
    cells = cv2.blur(np.random.default_rng(seed).random((37, 50)), (7, 7)) > 0.53
    held, cost = np.zeros(cells.shape, int), 0
    for x, y, width, height in windows(cells, side, margin, overhead):
        held[y : y + height, x : x + width] += 1
        cost += (width + 2 * margin) * (height + 2 * margin) + overhead
    assert held.max() <= 1
    assert held[cells].all()
    assert cost <= -(-37 // side) * -(-50 // side) * ((side + 2 * margin) ** 2 + overhead) + 1e-6


def test_two_fragments_get_a_window_each():
    cells = np.zeros((30, 30), bool)
    cells[1:5, 2:6] = cells[20:28, 25:30] = True
    assert list(windows(cells, 32, 1, 40)) == [(2, 1, 4, 4), (25, 20, 5, 8)]
