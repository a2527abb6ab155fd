"""Search by Hamming distance, or by Jaccard's and the other distances between sets."""

import numpy as np

from nearkin._kernels import bits
from nearkin._kernels.rank import Reach
from nearkin._runtime.arrays import Array, Floats
from nearkin._runtime.threads import count_threads, run_rows
from nearkin._search.groups import for_each_row
from nearkin._search.metric import Metric
from nearkin._search.other_metrics.exhaustive import ExhaustiveSearch, Fill
from nearkin._search.points import Points

FORMULAS = {
    "hamming": bits.HAMMING,
    "matching": bits.HAMMING,
    "jaccard": bits.JACCARD,
    "dice": bits.DICE,
    "kulsinski": bits.KULSINSKI,
    "rogerstanimoto": bits.ROGERS_TANIMOTO,
    "sokalmichener": bits.ROGERS_TANIMOTO,
    "russellrao": bits.RUSSELL_RAO,
    "sokalsneath": bits.SOKAL_SNEATH,
    "yule": bits.YULE,
}
_FEW_LEVELS = 4096


class BitSearch(ExhaustiveSearch):
    """Hamming compares values, which are among `levels`. Without them, all but zero is true."""

    def __init__(self, rows: Array, metric: str, levels: range | None, n_jobs: int | None) -> None:
        self.rows, self.columns = rows.shape
        self._levels = levels
        threads = count_threads(n_jobs)
        words = self._pack(rows, threads)
        points = Points(
            words.reshape(self.rows, -1).view(np.float64), Metric(), threads, copy=False
        )
        self.points, self.groups = len(points), points.groups
        words = points.values.view(np.uint64).reshape(-1, *words.shape[1:])
        self._packed = bits.Packed(
            words.transpose(1, 2, 0).copy(),
            _count_ones(words),
            float(self.columns),
            FORMULAS[metric],
        )

    def _pack(self, rows: Array, threads: int) -> Array:
        """uint64 (rows, words, planes)."""
        levels = self._levels
        planes = 1 if levels is None else len(levels).bit_length()
        words = np.zeros((len(rows), -(-self.columns // 64), planes), np.uint64)

        def pack_part(start: int, stop: int) -> None:
            part, out = rows[start:stop], words[start:stop]
            if levels is None:
                packed = np.packbits(part != 0, axis=1, bitorder="little")
                out.reshape(len(out), -1).view(np.uint8)[:, : packed.shape[1]] = packed
            else:
                bits.pack_levels(
                    np.ascontiguousarray(part, np.float64), float(levels.start), len(levels), out
                )

        run_rows(pack_part, len(rows), self.columns * planes, threads)
        return words

    def all_rows(self) -> Floats:
        words = self._packed.words
        codes = np.zeros((self.points, self.columns), np.intp)
        for plane in range(words.shape[1]):
            packed = words[:, plane].T.copy().view(np.uint8)
            codes |= np.unpackbits(packed, 1, self.columns, "little").astype(np.intp) << plane
        values = np.add(codes, self._levels.start if self._levels else 0, dtype=np.float64)
        return for_each_row(values, self.groups)

    def _nanoseconds_per_query(self) -> float:
        return 0.3 * self._packed.words.size + self.points + self.columns

    def _filler(self, queries: Floats, reach: Reach) -> Fill:
        words, piles = self._pack(queries, 1), self._piles(reach)
        ones = _count_ones(words)
        scratch = bits.Scratch(
            np.empty(bits.TILE, np.uint64), np.empty(bits.TILE, np.int64), np.empty(self.points)
        )
        return lambda first, found: bits.search_bits(
            self._packed, words[first:], ones[first:], reach, piles, scratch, found
        )


def _count_ones(words: Array) -> Floats:
    return np.bitwise_count(words[:, :, 0]).sum(axis=1, dtype=np.float64)


def packable_levels(rows: Array) -> range | None:
    """The span of the values, if they are whole numbers that a few bits can tell apart."""
    if rows.dtype.kind == "f" and not all(
        (np.rint(each) == each).all() for each in (rows[0], rows)
    ):
        return None
    low, high = int(rows.min()), int(rows.max())
    return range(low, high + 1) if high - low < _FEW_LEVELS and abs(low) < 2**31 else None
