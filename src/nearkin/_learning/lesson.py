"""All that is learned from one set of rows: a trend, and two spaces."""

from itertools import islice

from nearkin._learning.descent import learn_space
from nearkin._learning.examples import Examples
from nearkin._learning.inputs import list_inputs
from nearkin._learning.menu import is_faint
from nearkin._learning.screening import rank_columns
from nearkin._learning.space import Space
from nearkin._learning.trend import Trend

# Terms, penalties and starting points are chosen on this many rows.
_SHAPING_ROWS = 16_000
_MOST_COLUMNS = 1000


class Lesson:
    """The trend is fitted at once, and each space when it is asked for."""

    def __init__(self, examples: Examples) -> None:
        self._examples, sample = examples, examples.first(_SHAPING_ROWS)
        columns = dict(islice(rank_columns(examples).items(), _MOST_COLUMNS))
        self.trend = Trend(sample, columns)
        if is_faint(self.trend) and len(examples) > len(sample):
            # A faint signal needs every row to show its shape.
            self.trend = Trend(examples, columns)
        elif len(examples) > len(sample):
            self.trend.refit(examples)
        self._inputs = list_inputs(sample, columns, self.trend)

    def space(self, mixed: bool, adjusts: bool, threads: int) -> Space:
        """The mixed space looks for like responses, and the other for what the trend has missed."""
        trend = self.trend.adjustment if adjusts and not mixed else None
        return learn_space(self._examples, self._inputs, mixed, trend, threads)
