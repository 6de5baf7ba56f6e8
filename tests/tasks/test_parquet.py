import io
import json
import sys
from datetime import date
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

from sgpo.errors import InputError

RECORDS = [
    {
        "messages": [{"role": "user", "content": f"Café {n}"}],
        "answers": {"text": ["007", "NA"], "start": [n, 0]},
        "target": n,
    }
    for n in range(300)
]


def parquet(records, features=None, **options):
    table, saved = pyarrow.Table.from_pylist(records), io.BytesIO()
    if features:
        table = table.replace_schema_metadata(
            {"huggingface": json.dumps({"info": {"features": features}})}
        )
    pyarrow.parquet.write_table(table, saved, **options)
    return saved.getvalue()


@pytest.mark.parametrize("compression", ["snappy", "zstd"])
def test_nested_values_give_the_same_tasks_as_json_lines(read, compression):
    tasks = read("t.parquet", parquet(RECORDS, compression=compression, row_group_size=100))
    assert tasks == read("t.jsonl", "\n".join(map(json.dumps, RECORDS)))
    assert tasks[299].metadata == {"answers": {"text": ["007", "NA"], "start": [299, 0]}}


def test_values_that_json_lacks_become_text(read):
    record = {"input": b"a", "target": Decimal("19.90"), "day": date(2024, 2, 1), "x": float("nan")}
    (task,) = read("t.parquet", parquet([record]))
    assert (task.input, task.target) == ("a", "19.90")
    assert task.metadata == {"day": "2024-02-01", "x": None}


def test_hugging_faces_class_numbers_become_their_names(read):
    features = {"label": {"_type": "ClassLabel", "names": ["neg", "pos"]}}
    records = [{"text": "a", "label": 1}, {"text": "b", "label": 0}]
    assert [task.target for task in read("t.parquet", parquet(records, features))] == ["pos", "neg"]
    with pytest.raises(InputError, match="row 3: 'label' is empty"):
        read("t.parquet", parquet([*records, {"text": "c", "label": -1}], features))


def test_a_picture_is_refused_only_where_it_would_be_used(read):
    data = parquet([{"question": "a", "image": {"bytes": b"\x89PNG", "path": "a.png"}}])
    assert read("t.parquet", data)[0].metadata == {"image": ""}
    with pytest.raises(InputError, match="row 1: 'image' holds binary data"):
        read("t.parquet", data, input=["question", "image"])


def test_a_cut_off_or_overlong_file_is_refused(read):
    with pytest.raises(InputError, match="not a readable Parquet file"):
        read("t.parquet", parquet(RECORDS)[:-20])
    with pytest.raises(InputError, match="limit of 1,000,000 rows"):
        read("t.parquet", parquet([{"input": "a"}] * 1_000_001))


def test_without_pyarrow_the_extra_is_named(read, monkeypatch):
    data = parquet(RECORDS)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match=r"install sgpo\[parquet\]"):
        read("t.parquet", data)
