"""Ways to damage a Parquet file, each with the checks that must notice."""

import pyarrow as pa
import pyarrow.parquet as pq


def drop_row(path):
    pq.write_table(pq.read_table(path).slice(1), path)


def retype_column(path):
    table = pq.read_table(path)
    place = table.column_names.index("result")
    pq.write_table(table.set_column(place, "result", table["result"].cast(pa.int64())), path)


def flip_byte(path):
    content = bytearray(path.read_bytes())
    content[40] ^= 1
    path.write_bytes(content)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-20])


NOTICED_BY = {
    drop_row: {"counts", "checksums"},
    retype_column: {"schema", "checksums"},
    flip_byte: {"checksums"},
    cut_short: {"schema", "counts", "checksums"},
}
