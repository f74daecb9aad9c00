"""Maximum likelihood for the generalised extreme value law, by Newton's method.

The parameters are (shape, location, log of the scale), on data of about unit size. With
z = (x - location) / scale and y = log(1 + shape z) / shape, one value's negative log-likelihood is
log(scale) + (1 + shape) y + exp(-y).
"""

import dataclasses
import math

import numpy as np

from detour.analysis._evt.samples import Floats

# Below -1 the likelihood grows without bound as the upper end nears the largest value.
LEAST_SHAPE = -0.99
MOST_SHAPE = 10.0
_SERIES_BELOW = 1e-4


@dataclasses.dataclass(frozen=True)
class Optimum:
    parameters: Floats
    nll: float
    hessian: Floats
    converged: bool


def _reduced(x: Floats, parameters: Floats) -> tuple[float, Floats, Floats] | None:
    """The nll, z and y of sorted data, or None outside the parameters' range."""
    shape, location, log_scale = parameters.tolist()
    if not (LEAST_SHAPE <= shape <= MOST_SHAPE and abs(log_scale) < 300):
        return None
    z = (x - location) * math.exp(-log_scale)
    if min(shape * z[0], shape * z[-1]) <= -1:
        return None
    y = np.log1p(shape * z) / shape if abs(shape) > 1e-200 else z
    if y[0] < -300:
        return None
    return len(x) * log_scale + (1 + shape) * float(y.sum()) + float(np.exp(-y).sum()), z, y


def _derivatives(z: Floats, y: Floats, parameters: Floats) -> tuple[Floats, Floats]:
    shape, inverse = float(parameters[0]), math.exp(-parameters[2])
    slope = 1 / (1 + shape * z)
    ratio = z * slope
    if abs(shape) * max(-z[0], z[-1]) < _SERIES_BELOW:
        by_shape = z * z * (2 * shape * z / 3 - 0.5)
        by_shape_twice = z**3 * (2 / 3 - 1.5 * shape * z)
    else:
        by_shape = (ratio - y) / shape
        by_shape_twice = (ratio * ratio + 2 * by_shape) / -shape
    tail = np.exp(-y)
    pull = 1 + shape - tail
    # The derivatives of y by each parameter, and their products weighted by the chain rule.
    first = np.array([by_shape, -inverse * slope, -ratio])
    gradient = first @ pull + (y.sum(), 0, len(z))
    hessian = (first * tail) @ first.T
    sums = first.sum(axis=1)
    hessian[0] += sums
    hessian[:, 0] += sums
    pulled_slope, pulled_ratio = pull * slope, pull * ratio
    slopes, mixed, ratios = pulled_slope @ slope, pulled_slope @ ratio, pulled_ratio @ ratio
    hessian += (
        (pull @ by_shape_twice, inverse * mixed, ratios),
        (inverse * mixed, -shape * inverse * inverse * slopes, inverse * slopes),
        (ratios, inverse * slopes, mixed),
    )
    return gradient, hessian


def _descend(x: Floats, parameters: Floats) -> Optimum:
    while (found := _reduced(x, parameters)) is None and parameters[2] < 290:
        parameters = parameters + np.array([0, 0, 0.2])
    hessian = np.eye(3)
    nll = math.inf
    for _ in range(200):
        if found is None:
            break
        nll, z, y = found
        gradient, hessian = _derivatives(z, y, parameters)
        if not np.isfinite(hessian).all():
            break
        # Away from the optimum the curvature may be negative; its size still sets the step.
        curvatures, axes = np.linalg.eigh(hessian)
        step = -axes @ (gradient @ axes / np.maximum(abs(curvatures), 1e-9))
        gain = -float(gradient @ step)
        if gain < 1e-11 * len(x):
            return Optimum(parameters, nll, hessian, bool(curvatures[0] > 0))
        for _ in range(50):
            found = _reduced(x, parameters + step)
            if found is not None and found[0] < nll:
                parameters, nll = parameters + step, found[0]
                break
            step /= 2
        else:
            break
    return Optimum(parameters, nll, hessian, False)


def _start(x: Floats, shape: float | None) -> Floats:
    """From the quantiles at y = -0.7, 0.7 and 2.1, which no outlier moves."""
    low, middle, high = (x[int(len(x) * math.exp(-math.exp(-y)))] for y in (-0.7, 0.7, 2.1))
    if shape is None:
        apart = low < middle < high
        shape = (
            min(max(math.log((high - middle) / (middle - low)) / 1.4, -0.7), 3) if apart else 0.1
        )
    shape = shape or 1e-3
    scale = (high - low or x[-1] - x[0]) * shape / (math.exp(2.1 * shape) - math.exp(-0.7 * shape))
    location = middle - scale * math.expm1(0.7 * shape) / shape
    return np.array([shape, location, math.log(scale)])


def maximise(x: Floats) -> Optimum:
    """The best fit to sorted data. Small or awkward samples get several starts."""
    with np.errstate(all="ignore"):
        found = [_descend(x, _start(x, None))]
        if len(x) < 100 or not found[0].converged:
            found += [_descend(x, _start(x, shape)) for shape in (-0.5, -0.1, 0.3, 1.0, 2.0)]
    return min(found, key=lambda optimum: (not optimum.converged, optimum.nll))
