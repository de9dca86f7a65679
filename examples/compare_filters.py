"""Race filters on two hard cases: coloured input, and impulses in the desired signal."""

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

TAPS, SAMPLES = 64, 6000
rng = np.random.default_rng(0)
system = rng.normal(size=TAPS) * np.exp(-np.arange(TAPS) / 6)
system /= np.linalg.norm(system)
white, noise = rng.normal(size=(2, SAMPLES))
coloured = np.convolve(white, 0.44 * 0.9 ** np.arange(100))[:SAMPLES]
impulses = noise * np.where(rng.random(SAMPLES) < 0.01, 10, 0.01)

cases = {
    "Coloured input": (
        coloured,
        0.01 * noise,
        [
            tw.LMS(TAPS, step=tw.design.max_step(coloured, TAPS) / 2),
            tw.NLMS(TAPS),
            tw.IPNLMS(TAPS),
            tw.AffineProjection(TAPS),
            tw.RLS(TAPS),
        ],
    ),
    "Impulsive noise": (
        white,
        impulses,
        [
            tw.LMS(TAPS, step=0.005),
            tw.NLMS(TAPS),
            tw.SignLMS(TAPS, step=0.001),
            tw.Llncosh(TAPS, step=0.002, sharpness=4),
            tw.GMCC(TAPS, step=0.005, sharpness=1),
        ],
    ),
}

figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
final = {}
for ax, (title, (x, disturbance, filters)) in zip(axes, cases.items(), strict=True):
    clean = np.convolve(x, system)[:SAMPLES]
    for f in filters:
        name = type(f).__name__
        output = f.process(x, clean + disturbance).output
        tw.plot.learning_curve(clean - output, window=100, label=name, linewidth=1, ax=ax)
        final[title, name] = tw.design.misalignment(f, system)
        print(f"{title}, {name}: misalignment {final[title, name]:.1f} dB")
    ax.set(title=title, ylabel="Excess squared error (dB)", ylim=(-65, 20))
    ax.legend(ncols=3, fontsize="small", loc="upper right")
    ax.label_outer()
figure.savefig("compare_filters.png", dpi=90)
