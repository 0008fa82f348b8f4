"""Parquet files to and from plain lists. Only this module needs PyArrow."""

import importlib.util
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from topojax_gym_bridge.canonical.dataset.schema import Columns, Feature


def require_pyarrow() -> None:
    if importlib.util.find_spec("pyarrow") is None:
        raise ImportError("datasets need PyArrow: install the extra 'topojax[lerobot]'")


def write_frames(path: Path, columns: Columns, features: Mapping[str, Feature]) -> None:
    """Write a column for each feature, in the type that LeRobot gives it."""
    import pyarrow as pa

    def arrow_type(feature: Feature) -> pa.DataType:
        if feature["dtype"] == "image":
            return pa.struct({"bytes": pa.binary(), "path": pa.string()})
        item, (length,) = pa.type_for_alias(feature["dtype"]), feature["shape"]
        return item if length == 1 else pa.list_(item, length)

    schema = pa.schema({name: arrow_type(feature) for name, feature in features.items()})
    _write(path, pa.table(columns, schema))


def write_rows(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """There are hundreds of short columns, which all optional metadata would double in size."""
    import pyarrow as pa

    table = pa.Table.from_pylist(rows)
    _write(path, table, store_schema=False, write_statistics=False, use_dictionary=False)


def write_tasks(path: Path, tasks: Sequence[str]) -> None:
    """LeRobot reads this table with pandas, and looks for the sentences in its index."""
    import pyarrow as pa

    kinds = {"task_index": ("int64", "int64"), "task": ("unicode", "object")}
    described = [
        {"name": name, "field_name": name, "pandas_type": pandas, "numpy_type": numpy}
        | {"metadata": None}
        for name, (pandas, numpy) in kinds.items()
    ]
    metadata = {"pandas": json.dumps({"index_columns": ["task"], "columns": described})}
    _write(path, pa.table({"task_index": range(len(tasks)), "task": tasks}, metadata=metadata))


def read_columns(path: Path, names: Sequence[str]) -> Columns:
    """Read these columns of a file, or say what is wrong with it."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not path.is_file():
        raise ValueError(f"{path} is missing, so the dataset is incomplete")
    with path.open("rb") as stream:
        try:
            file = pq.ParquetFile(stream, page_checksum_verification=True)
            columns = file.read(columns=names).to_pydict()
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise ValueError(f"{path} is damaged or cut short: {error}") from None
    if missing := [name for name in names if name not in columns]:
        raise ValueError(f"{path} is damaged: it has no column {missing[0]!r}")
    return columns


def _write(path: Path, table: object, **options: bool) -> None:
    import pyarrow.parquet as pq

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        pq.write_table(table, stream, write_page_checksum=True, **options)
