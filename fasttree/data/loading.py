"""Reading a dense table by columns, whatever its dtype and memory order."""

import numpy as np

from fasttree._jit import kernel, unrolled
from fasttree._threads import even_spans, map_in_threads
from fasttree.data.entries import unsigned
from fasttree.tree.table import ColumnTable, Table, dense_tiles, stream_rows

CELLS_PER_TASK = 1 << 22  # Ctrl-C is noticed between tasks
ROWS_PER_BLOCK = 128  # these rows stay in cache while each of their columns is visited


def row_spans(n_rows: int, n_columns: int, n_threads: int) -> list[tuple[int, int]]:
    n_rounds = 1 + n_rows * n_columns // (CELLS_PER_TASK * n_threads)
    return even_spans(n_rows, n_rounds * n_threads)


def float_type(table: Table) -> type:
    """Return the narrowest float that is known to hold the table's values."""
    return np.float32 if getattr(table, "dtype", None) == np.float32 else np.float64


def load_columns(table: Table, features: np.ndarray, out: np.ndarray, n_threads: int = 1) -> None:
    """Copy each of `features` into a row of the float matrix `out`."""

    def load(span: tuple[int, int]) -> None:
        for first_row, tile, columns in dense_tiles(table, features, *span):
            _transpose(tile, columns, first_row, out)

    map_in_threads(load, row_spans(table.shape[0], len(features), n_threads), n_threads)


def take_rows(table: Table, rows: np.ndarray, features: np.ndarray) -> Table:
    if isinstance(table, ColumnTable):
        columns = {feature: table.columns[feature][rows] for feature in features.tolist()}
        return ColumnTable((len(rows), table.shape[1]), columns)
    # `take` is the faster, but would first copy all of a table that is not in C order.
    return table.take(rows, axis=0) if table.flags.c_contiguous else table[rows]


def read_cells(table: Table, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return `table[rows[i], features[i]]` for each i."""
    if not isinstance(table, ColumnTable):
        is_flat = table.flags.c_contiguous and table.flags.aligned  # or `take` would copy it all
        return table.take(rows * table.shape[1] + features) if is_flat else table[rows, features]
    cells = np.empty(len(rows))
    order = np.argsort(features)
    distinct, starts = np.unique(features[order], return_index=True)
    for feature, group in zip(distinct.tolist(), np.split(order, starts)[1:], strict=True):
        cells[group] = table.columns[feature][rows[group]]
    return cells


@kernel
@unrolled
def _transpose(tile: np.ndarray, columns: np.ndarray, first_row: int, out: np.ndarray) -> None:
    for start in range(0, len(tile), ROWS_PER_BLOCK):
        stream_rows(tile, start, min(start + ROWS_PER_BLOCK, len(tile)), len(columns))
        for position in range(len(columns)):
            column = columns[position]
            for row in range(start, min(start + ROWS_PER_BLOCK, len(tile))):
                out[position, unsigned(first_row + row)] = tile[unsigned(row), column]
