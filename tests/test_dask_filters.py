import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from contract import Subject, all_cases
from support import assert_close, noise

import tapwise as tw


def signals(count=3000, channels=10):
    rng = np.random.default_rng(0)
    x = noise(rng, (count, channels))
    return x, 0.5 * x - 0.3 * np.roll(x, 1, axis=0) + 0.05 * noise(rng, x.shape)


def assert_as_in_one_process(f, lazy, *arguments, scheduler="sync"):
    output, error, final = dask.compute(*lazy, scheduler=scheduler)
    assert (output.shape, output.dtype) == (lazy.output.shape, lazy.output.dtype)
    assert_close((output, error), f.process(*arguments), output.dtype)
    assert repr(final) == repr(f)
    more = [a[:50] for a in arguments]
    assert_close(final.process(*more), f.process(*more), output.dtype)


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_every_filter_goes_on_across_blocks(case):
    subject = Subject(case, case.layouts[-1], case.dtypes[0])
    x, d = (
        np.stack(a, 1) for a in zip(*(subject.signals(300, seed) for seed in range(3)), strict=True)
    )
    f = subject.build(channels=3)
    f.process(x[:40], d[:40])
    lazy = tw.dask.process(f, da.from_array(x, (170, 2, 2)[: x.ndim]), d)
    assert_as_in_one_process(f, lazy, x, d)


@pytest.mark.parametrize("shared", ["x", "d", None])
def test_parameters_follow_their_channels(shared):
    x, d = signals()
    x[999, 3] = d[1500, 7] = np.nan
    x, d = x[:, 0] if shared == "x" else x, d[:, 0] if shared == "d" else d
    mask = np.arange(3000) % 500 < 400
    f = tw.FilteredXLMS(
        4,
        channels=10,
        secondary_path=np.c_[np.linspace(1, 2, 10), np.full(10, 0.1)],
        estimate=np.eye(10)[0],
        step=np.linspace(0.01, 0.3, 10),
        weights=np.arange(40).reshape(10, 4) / 40,
    )
    lazy = tw.dask.process(
        f, da.from_array(x, (1000, 4)[: x.ndim]), da.from_array(d, (700, 3)[: d.ndim]), mask
    )
    assert lazy.error.chunks == ((1000,) * 3, (3, 3, 3, 1) if shared == "x" else (4, 4, 2))
    assert_as_in_one_process(f, lazy, x, d, mask, scheduler="threads")


def test_frames_integers_and_empty_blocks():
    x, d = signals(channels=3)
    table = pd.DataFrame(np.c_[x, d[:, 0]] * 1000, columns=list("abcd")).astype("int16")
    frame = dd.from_pandas(table, npartitions=4)
    frame, table = frame.map_partitions(lambda part: part.loc[800:]), table[800:]
    f = tw.RLS(inputs=3)
    lazy = tw.dask.process(f, frame[["a", "b", "c"]], frame[["d"]])
    assert_as_in_one_process(f, lazy, table[["a", "b", "c"]].to_numpy(), table["d"].to_numpy())


def test_hum():
    x = signals()[0] + 5 * np.sin(np.arange(3000) * 0.63)[:, np.newaxis]
    f = tw.HumCanceller(500, 50, channels=10, bandwidth=np.linspace(0.3, 1, 10))
    assert_as_in_one_process(f, tw.dask.process(f, da.from_array(x, (999, 4))), x)


def test_a_block_that_diverges_spares_the_others():
    x, d = signals(channels=3)
    f = tw.LMS(8, channels=3, step=[0.01, 0.01, 5])
    lazy = tw.dask.process(f, da.from_array(x, (1500, 1)), d)
    with pytest.warns(tw.DivergenceWarning, match="in channel 2"):
        output = lazy.output.compute(scheduler="sync")
    assert_close(output[:, :2], tw.LMS(8, channels=2, step=0.01).process(x[:, :2], d[:, :2]).output)
    assert np.isnan(output[-1, 2])


def test_mistakes_are_named_before_any_work():
    x = da.zeros((10**9, 4), chunks=(10**7, 2))
    f = tw.NLMS(4, channels=4)
    with pytest.raises(ValueError, match=r"pass x\.T"):
        tw.dask.process(f, x.T, x)
    with pytest.raises(ValueError, match="same length"):
        tw.dask.process(f, x, x[1:])
    with pytest.raises(TypeError, match="complex"):
        tw.dask.process(f, x, x * 1j)
    with pytest.raises(TypeError, match="desired signal"):
        tw.dask.process(f, x)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        tw.dask.process(f, x[x[:, 0] > 0], x)
    with pytest.raises(TypeError, match="one output per sample"):
        tw.dask.process(tw.Equalizer(5, constellation="qpsk"), x[:, 0], x[:, 0])


def test_on_a_cluster_that_loses_a_worker(client, fatal):
    x, d = signals(8000)
    blocks = da.from_array(x, (1000, 5))
    late = blocks[6000:7000].map_blocks(fatal, meta=blocks._meta)
    f = tw.RLS(6, channels=10, forgetting=np.linspace(0.95, 1, 10))
    lazy = tw.dask.process(f, da.concatenate([blocks[:6000], late, blocks[7000:]]), d)
    assert_as_in_one_process(f, lazy, x, d, scheduler=client)
