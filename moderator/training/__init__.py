"""From labelled posts to a model: folds, fitting, LIBSVM and calibration."""
