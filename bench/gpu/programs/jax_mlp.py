"""Train a small network in JAX for twenty steps."""

from typing import Any

import jax
import jax.numpy as jnp


def loss(weights: list[Any], x: Any) -> Any:
    for layer in weights:
        x = jnp.tanh(x @ layer)
    return jnp.mean(x**2)


def descend(weights: list[Any], x: Any) -> list[Any]:
    slopes = jax.grad(loss)(weights, x)
    return [w - 0.1 * slope for w, slope in zip(weights, slopes, strict=True)]


def main() -> None:
    step = jax.jit(descend)
    weights, x = [jnp.eye(256) for _ in range(3)], jnp.ones((64, 256))
    for _ in range(20):
        weights = step(weights, x)
    jax.block_until_ready(weights)


if __name__ == "__main__":
    main()
