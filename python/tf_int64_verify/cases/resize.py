"""Resample: the GAN's second upsampling, by five."""

from ..problem import FLOATS, Maker, Problem, case


@case("ResizeNearestNeighbor", dtypes=FLOATS)
def resize(make: Maker) -> Problem:
    side = make.pick(250, 10)
    x = make.tensor(make.count(side, side, 64), side // 5, side // 5, 64)
    return Problem(
        {"images": x, "size": [side, side], "half_pixel_centers": True},
        (x.shape[0], side, side, 64),
        lambda n, h, w, c: x.at(n, h // 5, w // 5, c),
        kernel=("resize_nearest", x, False, True),
    )


@case("ResizeNearestNeighborGrad", dtypes=FLOATS)
def resize_gradient(make: Maker) -> Problem:
    side = make.pick(250, 10)
    dy = make.batch(side, side, 64)
    return Problem(
        {"grads": dy, "size": [side // 5, side // 5], "half_pixel_centers": True},
        (dy.shape[0], side // 5, side // 5, 64),
        lambda n, h, w, c: sum(
            (dy.at(n, 5 * h + i // 5, 5 * w + i % 5, c) for i in range(25)), 0 * n
        ),
        reaches=lambda n, h, w, c: (n, h // 5, w // 5, c),
        kernel=("resize_nearest_gradient", dy, False, True),
    )
