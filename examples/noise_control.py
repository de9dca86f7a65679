"""Quieten a fan in a duct with filtered-x LMS, knowing the loudspeaker's path only roughly."""

import matplotlib.pyplot as plt
import numpy as np

import tapwise as tw

rate = 2000
rng = np.random.default_rng(0)
seconds = np.arange(30 * rate) / rate
rumble = np.convolve(rng.standard_normal(len(seconds)), np.hanning(5) / 2, "same")
fan = 0.5 * rumble + np.sin(2 * np.pi * 120 * seconds) + 0.5 * np.sin(2 * np.pi * 240 * seconds)


def duct(delay, ringing):
    return np.r_[np.zeros(delay), np.exp(-np.arange(40) / ringing) * np.cos(0.6 * np.arange(40))]


secondary = duct(6, 4)
noise = np.convolve(fan, duct(20, 7))[: len(fan)] + 0.02 * rng.standard_normal(len(fan))

# The estimate is measured by playing white noise through the loudspeaker.
probe = rng.standard_normal(rate)
heard = np.convolve(probe, secondary)[:rate] + 0.3 * rng.standard_normal(rate)
model = tw.NLMS(32, step=0.2)
model.process(probe, heard)

controller = tw.FilteredXLMS(64, secondary_path=secondary, estimate=model.weights)
left = controller.process(fan, noise).error
quieter = 10 * np.log10(np.var(noise[-5 * rate :]) / np.var(left[-5 * rate :]))
print(f"quieter by {quieter:.1f} dB")

figure, (course, spectrum) = plt.subplots(1, 2, figsize=(8, 3), layout="constrained")
for name, signal in {"off": noise, "on": left}.items():
    course.plot(seconds[::200], 10 * np.log10(signal.reshape(-1, 200).var(axis=1)), label=name)
    spectrum.psd(signal[-5 * rate :], NFFT=512, Fs=rate)
course.set(xlabel="Seconds", ylabel="At the microphone, dB")
course.legend(title="Control")
spectrum.set(xlabel="Hz", ylabel="dB/Hz", yticks=range(-60, 1, 20))
figure.savefig("noise_control.png")
