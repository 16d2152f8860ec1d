"""A two-dimensional Fourier transform, with ``alltoall`` as the transpose.

Each PE starts with a strip of rows and transforms along them. The exchange leaves it with a strip
of columns, along which it transforms again.
"""

import numpy as np

import pyshmem


def transform_rows(strip: np.ndarray, tiles: np.ndarray) -> None:
    """Transform the rows and cut them into square tiles, of which tile i is for PE i."""
    pes, width, _ = tiles.shape
    tiles[...] = np.fft.fft(strip).reshape(width, pes, width).swapaxes(0, 1)


def transform_columns(tiles: np.ndarray) -> np.ndarray:
    return np.fft.fft(tiles.reshape(-1, tiles.shape[-1]), axis=0)


def fft2(strip: np.ndarray, sent: np.ndarray, received: np.ndarray) -> np.ndarray:
    """From this PE's rows of an image, return its columns of the spectrum."""
    transform_rows(strip, sent)
    pyshmem.alltoall(received, sent)  # needs no barrier before or after
    return transform_columns(received)


def main(width: int = 64) -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    image = np.random.default_rng(0).random((width * pes, width * pes))
    mine = slice(width * me, width * (me + 1))
    sent = pyshmem.empty((pes, width, width), complex)
    spectrum = fft2(image[mine], sent, pyshmem.empty_like(sent))

    np.testing.assert_allclose(spectrum, np.fft.fft2(image)[:, mine], atol=1e-8)
    if me == 0:
        print(f"fft: the spectrum of {image.size} points matches NumPy's")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
