"""The pandas and scikit-learn script that does `nearkin predict`'s job: TRAIN NEW OUT.

Its settings are the quickest found: pyarrow's CSV reader, brute force on a short table, and
otherwise a KD-tree on every core, which scikit-learn would not choose above 15 columns.
"""

import sys
from typing import Any

import pandas as pd
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

K = 10
_ROWS_WORTH_A_TREE, _MIXED_ROWS_WORTH_A_TREE = 15_000, 50_000
_MOST_DENSE_LEVELS = 100


def read(path: str) -> pd.DataFrame:
    return pd.read_csv(path, engine="pyarrow") if path.endswith(".csv") else pd.read_parquet(path)


def write(table: pd.DataFrame, path: str) -> None:
    (table.to_csv if path.endswith(".csv") else table.to_parquet)(path, index=False)


def fit(features: pd.DataFrame, target: pd.Series, n_jobs: int = -1) -> Any:
    words = [name for name, dtype in features.dtypes.items() if dtype.kind not in "iuf"]
    is_sparse = any(features[name].nunique() > _MOST_DENSE_LEVELS for name in words)
    if is_sparse or len(features) < (_MIXED_ROWS_WORTH_A_TREE if words else _ROWS_WORTH_A_TREE):
        neighbors = KNeighborsRegressor(K, algorithm="brute", n_jobs=n_jobs if is_sparse else None)
    else:
        neighbors = KNeighborsRegressor(K, algorithm="kd_tree", n_jobs=n_jobs)
    if not words:
        return make_pipeline(StandardScaler(), neighbors).fit(features, target)
    from sklearn.compose import ColumnTransformer

    # Two levels differ in two one-hot columns, and nearkin counts them 1 apart.
    encoder = ColumnTransformer(
        [("words", OneHotEncoder(sparse_output=is_sparse), words)],
        remainder=StandardScaler(),
        transformer_weights={"words": 0.5**0.5},
    )
    return make_pipeline(encoder, neighbors).fit(features, target)


if __name__ == "__main__":
    training, new = read(sys.argv[1]), read(sys.argv[2])
    model = fit(training.drop(columns="y"), training["y"])
    write(new.assign(prediction=model.predict(new)), sys.argv[3])
