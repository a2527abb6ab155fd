"""Ridge regression in which the data set each group of shapes' penalty (MacKay's evidence rule)."""

import numpy as np

from nearkin._kernels.learning import add_lower_gram
from nearkin._learning.adjustment import Form, expectation
from nearkin._learning.examples import Examples
from nearkin._learning.shapes import CONSTANT, Block, Family
from nearkin._learning.splines import Spline, lay_out, product, transposed_product
from nearkin._runtime.arrays import Floats, Ints

# Each group's variance is drawn toward its family's by this many degrees of freedom, so that a
# group is neither dropped nor freed on thin evidence.
_KINSHIP = 0.25
_CONSTANT_VARIANCE = 1e4
_STEPS = 0.03, 0.25, 0.5, 1.0, 2.0


class Ridge:
    """Least squares, Poisson or multinomial regression, by Newton's method, on growing terms.

    All outputs share one curvature and one set of penalties, so many classes cost little more
    than two.
    """

    def __init__(self, examples: Examples, form: Form) -> None:
        self.form = form
        mean, outputs = examples.mean(), examples.responses.shape[1]
        self.center = mean if form == "difference" else np.zeros(outputs)
        self.unit = mean if form == "ratio" else examples.spread()
        self.free_outputs = outputs - (form == "votes")
        self.blocks, self.matrices = [CONSTANT], [CONSTANT.matrix()]
        self.group, self.family = np.zeros(1, np.intp), np.zeros(1, np.intp)
        self.variance = np.array([_CONSTANT_VARIANCE])
        self.coefficients = np.zeros((1, outputs))
        if form == "votes":
            self.coefficients[0] = np.log(mean + 0.5 / len(examples))
            self.coefficients -= self.coefficients.mean()
        self.freedom, self._evidence = 1.0, np.zeros(1)
        self.use(examples)
        self.dispersion = 1.0 if form == "votes" else self._measure_dispersion() / 2

    def use(self, examples: Examples) -> None:
        """Fit these rows from now on."""
        self.examples = examples
        self.responses = (examples.responses - self.center) / self.unit
        self.design = lay_out([block.term for block in self.blocks], examples.codes)
        self.scores = product(self.design, self._to_slots(self.coefficients))

    def add(self, blocks: list[Block], variance: float) -> None:
        for family, shapes in (group for block in blocks for group in block.shapes):
            self.group = np.append(self.group, np.full(shapes.shape[1], len(self.family)))
            self.family = np.append(self.family, family)
            self.variance = np.append(
                self.variance, variance / (1 if family == Family.SLOPE else 3)
            )
        self.blocks = self.blocks + blocks
        self.matrices = self.matrices + [block.matrix() for block in blocks]
        added = len(self.group) - len(self.coefficients)
        self.coefficients = np.pad(self.coefficients, ((0, added), (0, 0)))
        self.use(self.examples)

    def solve(self, iterations: int) -> None:
        from scipy.linalg.lapack import dpotrf, dtrtri

        for iteration in range(iterations):
            # The curvature is the costly part, and a slightly stale one still points downhill.
            if iteration == 0 or (self.form != "difference" and iteration % 2 == 0):
                gram = self._gram()
            penalty = self.dispersion / self.variance[self.group]
            penalty = np.maximum(penalty, 1e-10 * gram.diagonal().max())
            system = gram.copy()
            system[np.diag_indices_from(system)] += penalty
            factor = dpotrf(system.T, lower=True, overwrite_a=True)[0]
            root = dtrtri(factor, lower=True, overwrite_c=True)[0]
            slope = transposed_product(self.design, self.weighted_residuals(), self._count_slots())
            slope = self._to_shapes(slope) - penalty[:, None] * self.coefficients
            self._step(root.T @ (root @ slope), penalty)
            self._update_variances(np.maximum(1 - penalty * np.einsum("ij,ij->j", root, root), 0))

    def evidence(self) -> Floats:
        """For each block, roughly the squared number of standard errors by which it is not flat."""
        return np.add.reduceat(self._evidence, self._first_shapes()[:-1])

    def pool(self, is_doubtful: list[bool]) -> None:
        """Give these blocks one penalty for each family, so that none is freed by luck."""
        is_pooled = np.repeat(is_doubtful, np.diff(self._first_shapes()))
        for family in np.unique(self.family[self.group[is_pooled]]):
            members = is_pooled & (self.family[self.group] == family)
            groups = self.group[members]
            self.variance[groups[0]] = np.median(self.variance[groups])
            self.group[members] = groups[0]

    def _first_shapes(self) -> Ints:
        return np.cumsum([0] + [matrix.shape[1] for matrix in self.matrices])

    def spline(self) -> Spline:
        """The fit in the responses' own units, or their logarithms."""
        table = self._to_slots(self.coefficients)
        if self.form == "ratio":
            table[0] += np.log(self.unit)
        else:
            table *= self.unit
            table[0] += self.center
        return Spline(tuple(block.term for block in self.blocks), table)

    def weighted_residuals(self) -> Floats:
        residuals = self.responses - expectation(self.form, self.scores)
        return self.examples.weights[:, None] * residuals

    def curvature(self) -> Floats:
        if self.form == "difference":
            return self.examples.weights
        expected = expectation(self.form, self.scores)
        if self.form == "ratio":
            return self.examples.weights * expected[:, 0]
        return self.examples.weights * (1 - (expected**2).sum(axis=1)) / self.free_outputs

    def _measure_dispersion(self) -> float:
        squares = (self.weighted_residuals() ** 2).mean(axis=1) / self.curvature()
        return max(squares.sum() / max(len(squares) - self.freedom, 1.0), 1e-12)

    def _count_slots(self) -> int:
        return sum(map(len, self.matrices))

    def _to_slots(self, by_shape: Floats) -> Floats:
        parts = np.split(by_shape, np.cumsum([matrix.shape[1] for matrix in self.matrices]))
        return np.concatenate([m @ part for m, part in zip(self.matrices, parts, strict=False)])

    def _to_shapes(self, by_slot: Floats) -> Floats:
        parts = np.split(by_slot, np.cumsum([len(matrix) for matrix in self.matrices]))
        return np.concatenate([m.T @ part for m, part in zip(self.matrices, parts, strict=False)])

    def _gram(self) -> Floats:
        lower = np.zeros((self._count_slots(),) * 2)
        add_lower_gram(self.design, self.curvature(), lower)
        lower[np.diag_indices_from(lower)] /= 2
        half = self._to_shapes(self._to_shapes(lower).T)
        return half + half.T

    def _step(self, direction: Floats, penalty: Floats) -> None:
        change = product(self.design, self._to_slots(direction))

        def objective(step: float) -> float:
            scores = self.scores + step * change
            if self.form == "ratio":
                totals = np.exp(np.minimum(scores[:, 0], 100.0))
            else:
                totals = np.log(np.exp(np.clip(scores, -100.0, 100.0)) @ np.ones(scores.shape[1]))
            misfit = totals - np.einsum("ij,ij->i", self.responses, scores)
            size = ((self.coefficients + step * direction) ** 2).sum(axis=1)
            return float(self.examples.weights @ misfit + penalty @ size / 2)

        step = 1.0 if self.form == "difference" else min((0.0, *_STEPS), key=objective)
        self.coefficients = self.coefficients + step * direction
        self.scores = self.scores + step * change

    def _update_variances(self, determined: Floats) -> None:
        """`determined` says, from 0 to 1, how far the data rather than the penalty fix each shape."""
        self.freedom = float(determined.sum())
        if self.form != "votes":
            self.dispersion = self._measure_dispersion()
        sizes = (self.coefficients**2).sum(axis=1) / self.free_outputs
        self._evidence = sizes / (self.variance[self.group] * np.maximum(1 - determined, 1e-12))
        freedom = np.bincount(self.group, determined, len(self.family))
        squares = np.bincount(self.group, sizes, len(self.family))
        pooled = np.bincount(self.family, squares) / (np.bincount(self.family, freedom) + 1e-9)
        # A few strong columns must not vouch for the rest of their family.
        detectable = 4 * self.dispersion / self.curvature().sum()
        prior = np.minimum(pooled[self.family], detectable)
        self.variance = np.maximum((squares + _KINSHIP * prior) / (freedom + _KINSHIP), 1e-14)
        self.variance[0] = _CONSTANT_VARIANCE
