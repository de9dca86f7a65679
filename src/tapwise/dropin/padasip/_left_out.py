"""What to tell users of the parts of padasip that are not here."""

ANN = (
    "padasip's deprecated `ann` module is left out of tapwise; "
    "sklearn.neural_network.MLPRegressor does the same job"
)
