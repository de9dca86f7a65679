"""What the plots draw."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.signal import freqz
from support import H, assert_close, identification

import tapwise as tw


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_learning_curve_averages_over_time_and_trials_and_skips_gaps():
    errors = np.repeat([[1.0, 1.0], [0.1, np.nan]], 100, axis=0)
    time, level = tw.plot.learning_curve(errors, window=3, rate=100).lines[0].get_data()
    assert_close(level[[0, -1]], [0, -20])
    assert_close(time[[0, -1]], [0.01, 1.98])


def test_learning_curve_of_a_long_result_is_thinned():
    result = tw.NLMS(13).process(*identification(100_000, 13))
    level = tw.plot.learning_curve(result).lines[0].get_ydata()
    assert len(level) < 10_000
    assert level[-1] == pytest.approx(10 * np.log10(np.mean(result.error[-1000:] ** 2)), abs=0.2)


@pytest.mark.parametrize(("count", "every"), [(100, 1), (100, 10), (95, 10)])
def test_weight_tracks_place_a_trace_in_time(count, every):
    trace = tw.NLMS(4).trace(*identification(count, 4), every=every)
    lines = tw.plot.weight_tracks(trace, true=H).lines
    assert lines[0].get_xdata().tolist() == list(range(0, count, every))
    assert_close(np.transpose([line.get_ydata() for line in lines[:4]]), trace.weights)
    assert [line.get_ydata()[0] for line in lines[4:]] == H.tolist()


def test_a_drop_in_run_can_be_plotted():
    x, d = identification(200, inputs=3)
    run = tw.dropin.padasip.filters.FilterNLMS(3).run(d, x)
    assert_close(tw.plot.weight_tracks(run).lines[2].get_ydata(), run[2][:, 2])
    level = tw.plot.learning_curve(run, window=1).lines[-1].get_ydata()
    assert_close(level, 20 * np.log10(abs(run[1])))


def test_impulse_response_has_a_line_for_each_channel_and_one_legend_entry():
    ax = tw.plot.impulse_response(tw.NLMS(4, channels=2, weights=[H, -H]), rate=2, label="found")
    assert_close(ax.lines[1].get_xydata(), np.c_[np.arange(4) / 2, -H])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["found"]


@pytest.mark.parametrize("weights", [H, [1, 0.5j]], ids=["real", "complex"])
def test_frequency_response_is_scipys(weights):
    _, (top, bottom) = plt.subplots(2)
    hertz, gain = tw.plot.frequency_response(weights, rate=8000, ax=top).lines[0].get_data()
    phase = tw.plot.frequency_response(weights, phase=True, ax=bottom).lines[0].get_ydata()
    assert_close(10 ** (gain / 20) * np.exp(1j * phase), freqz(weights, worN=hertz, fs=8000)[1])
    assert hertz[0] == (-4000 if np.iscomplexobj(weights) else 0)


def test_the_subpackages_load_on_first_use():
    script = """
import sys, tapwise as tw
assert not {"tapwise.plot", "tapwise.design", "tapwise.dropin"} & set(sys.modules)
tw.plot.learning_curve, tw.design.wiener, tw.dropin.padasip.filters, tw.dropin.adaptfilt.lms
tw.dropin.pyroomacoustics.NLMS
assert not {"matplotlib", "scipy", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_source_without_the_history_says_where_to_get_it():
    f = tw.NLMS(2)
    for source in (f, f.process([1.0], [1.0])):
        with pytest.raises(TypeError, match="trace"):
            tw.plot.weight_tracks(source)
