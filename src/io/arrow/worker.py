"""Decodes Parquet and Arrow IPC files with pyarrow, in a process that the program starts.

    worker.py CHANNEL MEMORY FILE...

CHANNEL and MEMORY are open descriptors. Messages on the channel are lines of JSON: the worker
describes the columns, the program chooses among them, and the worker decodes those into MEMORY.
Threads take a row group each and write straight to its rows, so the array is held only once.
"""

import contextlib
import json
import os
import re
import signal
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

SAMPLE_ROWS = 1000  # As many as of a text table.
LONGEST_NAME = 256  # A column of longer texts holds documents, and names no rows.
BATCH_VALUES = 1 << 18
BATCH_ROWS = 1 << 13
MOST_THREADS = 16  # Each holds some megabytes of pages.
KINDS = ["list", "number", "text", "boolean", "other"]  # Where shards differ, the first counts.
# Floats are sampled only under such names, since that is slow. columns.cpp has the exact rules.
MAY_NAME_ROWS = re.compile("id$|^idx$|^index|^level_|^row_nr$", re.IGNORECASE)
UNNAMED = "__index_level_0__"  # What pyarrow calls an index without a name of its own.

Json = dict[str, Any]


class Refusal(Exception):
    """Its arguments are the number of a file, and what is wrong with that."""


@contextlib.contextmanager
def blaming(file: int) -> Iterator[None]:
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        raise Refusal(file, f"cannot be read ({error}); copy or write it again") from error


def open_ipc(source: Any, fields: list[int]) -> tuple[Any, Iterator[Any]]:
    """The schema and the batches of a file or a stream. No fields stand for all."""
    options = pa.ipc.IpcReadOptions(included_fields=fields)
    if source.read_at(6, 0) != b"ARROW1":
        source.seek(0)
        stream = pa.ipc.open_stream(source, options=options)
        return stream.schema, iter(stream)
    reader = pa.ipc.open_file(source, options=options)
    return reader.schema, map(reader.get_batch, range(reader.num_record_batches))


@dataclass
class RowGroup:
    """An IPC file counts as one, and has no footer."""

    file: int
    path: bytes
    schema: Any
    rows: int
    footer: Any = None
    index: int = 0
    row_in_file: int = 0
    row_in_all: int = 0
    range_name: str | None = None
    range_values: range = range(0)

    def add_range_index(self, rows_in_file: int) -> None:
        """pandas keeps a RangeIndex only in the metadata. It becomes a column, as others are."""
        for index in (self.schema.pandas_metadata or {}).get("index_columns", []):
            if not isinstance(index, dict):
                continue
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == rows_in_file:  # Otherwise it is left over from another table.
                unnamed = index["name"] in (None, *self.schema.names)
                self.range_name = UNNAMED if unnamed else str(index["name"])
                self.range_values = values[self.row_in_file :][: self.rows]
                self.schema = self.schema.append(pa.field(self.range_name, pa.int64()))

    def has_default_index(self) -> bool:
        starts = self.row_in_file, self.row_in_all
        counts = self.range_values in [range(start, start + self.rows) for start in starts]
        return counts or UNNAMED not in self.schema.names

    def batches(self, names: list[str], rows: int) -> Iterator[Any]:
        stored, left = [name for name in names if name != self.range_name], self.range_values
        for batch in self.stored_batches(stored or self.schema.names[:1], rows):
            if self.range_name in names:
                own, left = left[: len(batch)], left[len(batch) :]
                batch = batch.append_column(self.range_name, pa.array(own, pa.int64()))
            yield batch

    def stored_batches(self, names: list[str], rows: int) -> Iterator[Any]:
        with pa.OSFile(self.path) as source:
            if self.footer is None:
                for batch in open_ipc(source, [self.schema.names.index(n) for n in names])[1]:
                    batch.validate(full=True)
                    yield from (batch.slice(at, rows) for at in range(0, len(batch), rows))
                return
            options = {"pre_buffer": False, "page_checksum_verification": True}
            reader = pq.ParquetFile(source, metadata=self.footer, buffer_size=1 << 20, **options)
            yield from reader.iter_batches(rows, [self.index], names, use_threads=False)


def row_groups_of(file: int, path: bytes) -> list[RowGroup]:
    with blaming(file), pa.memory_map(path) as source:
        if source.read_at(4, 0) != b"PAR1":
            rows = sum(map(len, open_ipc(source, [0])[1]))
            groups = [RowGroup(file, path, open_ipc(source, [])[0], rows)]
        else:
            reader, rows, groups = pq.ParquetFile(source), 0, []
            schema, footer = reader.schema_arrow, reader.metadata
            for index in range(footer.num_row_groups):
                own = footer.row_group(index).num_rows
                groups.append(RowGroup(file, path, schema, own, footer, index, rows))
                rows += own
        for group in groups:
            group.add_range_index(rows)
        return groups


def plain_type(kind: Any) -> Any:
    kind = getattr(kind, "storage_type", kind)
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def meaning_of(stored: Any) -> tuple[str, str]:
    """A column's kind, and NumPy's code for its numbers."""
    stored = plain_type(stored)
    if hasattr(stored, "value_type"):
        kind, code = meaning_of(stored.value_type)
        return ("list", code) if kind in ("number", "boolean") else ("other", "")
    if pa.types.is_boolean(stored):
        return "boolean", "b1"
    if pa.types.is_decimal(stored):
        return "number", "f8"
    if pa.types.is_integer(stored) or pa.types.is_floating(stored):
        letter = "f" if pa.types.is_floating(stored) else str(stored)[0]  # int or uint
        return "number", f"{letter}{stored.bit_width // 8}"
    return ("text" if "string" in str(stored) and not stored.num_fields else "other"), ""


def column_of(batch: Any, name: str) -> Any:
    column = batch.column(name)
    column = getattr(column, "storage", column)
    if not pa.types.is_dictionary(column.type):
        return column
    views = pa.types.is_string_view(column.type.value_type)  # pyarrow cannot pick from those.
    values = column.dictionary.cast(pa.large_string()) if views else column.dictionary
    return values.take(column.indices)


def sample_of(groups: list[RowGroup], name: str, kind: str) -> list[Any]:
    """A column's first cells, or the lengths of its lists, however the rows are cut into groups."""
    cells: list[Any] = []
    for group in groups:
        if len(cells) >= SAMPLE_ROWS:
            break
        if name not in group.schema.names or meaning_of(group.schema.field(name).type)[0] != kind:
            continue  # It is refused if the column is read.
        with blaming(group.file):
            for batch in group.batches([name], SAMPLE_ROWS):
                values = column_of(batch, name)
                if kind == "list":
                    return list(pc.list_value_length(values).to_pylist())
                cells += values.to_pylist()
                if len(cells) >= SAMPLE_ROWS:
                    break
    return cells[:SAMPLE_ROWS]


def describe(groups: list[RowGroup]) -> list[Json]:
    """The columns, judged by the first rows, with types that hold the numbers of every shard."""
    group = groups[0]
    meanings: dict[str, list[tuple[str, str]]] = {}
    for shard in {each.file: each for each in groups}.values():
        for field in shard.schema:
            meanings.setdefault(field.name, []).append(meaning_of(field.type))
    # The columns of later shards are listed too, so that no feature or id is overlooked.
    known = {UNNAMED, *group.schema.names}
    names = group.schema.names + [name for name in meanings if name not in known]
    if all(each.has_default_index() for each in groups):
        names = [name for name in names if name != UNNAMED]
    indexes = [group.range_name, *(group.schema.pandas_metadata or {}).get("index_columns", [])]
    columns, sampled = [], {}
    for name in names:
        kind = min((own for own, _ in meanings[name]), key=KINDS.index)
        codes = {code for own, code in meanings[name] if own == kind and code}
        integers = kind == "number" and any(code[0] != "f" for code in codes)
        code = np.result_type(*codes).str[1:] if codes else ""
        columns.append({"name": name, "kind": kind, "type": code, "width": 1})
        columns[-1] |= {"integers": integers, "index": name in indexes}
        is_id = kind == "number" and MAY_NAME_ROWS.search(name)
        if integers or is_id or kind in ("list", "text"):
            sampled[name] = columns[-1]
    for name, column in sampled.items():
        cells = sample_of(groups, name, column["kind"])
        if column["kind"] == "list":
            column["width"] = next(filter(None, cells), 1)
            continue
        if column["kind"] == "number":  # After a merge, pandas keeps ids as floats.
            column["integers"] |= all(cell is not None and cell % 1 == 0 for cell in cells)
        short = all(len(str(cell)) <= LONGEST_NAME for cell in cells)
        column["distinct"] = short and len(set(cells)) == len(cells)
        column["counts"] = cells in (list(range(len(cells))), list(range(1, len(cells) + 1)))
    return columns


def copy_numbers(values: Any, column: Json, out: Any, file: int, first_row: int) -> None:
    def refuse_any(faults: Any, per_row: int, problem: str) -> None:
        if len(found := np.flatnonzero(faults)):
            row = first_row + found[0] // per_row
            raise Refusal(file, f"row {row} (from 0) of column '{column['name']}' {problem}")

    width = column["width"]
    null = "is null; fill it in, or save the table without that row"
    if column["kind"] == "list":
        if values.null_count:
            refuse_any(values.is_null(), 1, null)
        lengths = pc.list_value_length(values).to_numpy()
        refuse_any(lengths != width, 1, f"is no list of {width} values, as the first is; mend it")
        values = values.flatten()
        null = "holds a null; fill it in, or save the table without that row"
    if values.null_count:
        refuse_any(values.is_null(), width, null)
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.string()).cast(pa.float64())  # Rounds only once.
    numbers = values.to_numpy(zero_copy_only=False).reshape(-1, width)
    out[:] = numbers
    if numbers.dtype in (np.int64, np.uint64) and out.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            rounded = out.astype(numbers.dtype) != numbers
        refuse_any(rounded, width, "has more digits than float64 holds; subtract a common offset")


def as_text(values: Any) -> bytes:
    """Each value and a NUL. A null or NaN is empty."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    text = values.cast(pa.large_string())
    if pa.types.is_boolean(values.type):
        text = pc.ascii_capitalize(text)
    cells = pc.replace_substring(text.fill_null(""), "\0", "").to_pylist()
    return ("\0".join(cells) + "\0").encode()


def wanted_rows(order: Json, first: int, count: int) -> slice | None:
    """Those of a batch of rows that are ordered, if any."""
    begin, end = max(order["first"] - first, 0), min(order["first"] + order["rows"] - first, count)
    return slice(begin, end) if begin < end else None


class Decoder:
    """Puts each matrix of the order at its offset in the memory, and the texts behind them."""

    def __init__(self, order: Json, columns: list[Json], memory: int) -> None:
        self.memory = memory
        self.room_for_text = order["room_for_text"]
        self.texts = [columns[i] | {"first": a, "rows": n} for i, a, n in order["texts"]]
        self.matrices = [(m, [columns[i] for i in m["columns"]]) for m in order["matrices"]]
        numbers = [column for _, own in self.matrices for column in own]
        self.wanted = {column["name"]: column for column in self.texts + numbers}
        os.ftruncate(memory, order["bytes"])
        width = sum(column["width"] for column in self.wanted.values())
        self.batch_rows = min(BATCH_ROWS, max(BATCH_VALUES // width, min(width, len(self.wanted))))

    def check_schema(self, group: RowGroup) -> None:
        found = {field.name: field.type for field in group.schema}
        for name, column in self.wanted.items():
            if name not in found:
                problem = f"has no column '{name}', which another shard has"
            elif meaning_of(found[name])[0] != column["kind"]:
                problem = f"its column '{name}' is {found[name]}, not {column['kind']} as elsewhere"
            else:
                continue
            remedy = "save the shards alike, or name other columns"
            if any(text["name"] == name for text in self.texts):
                remedy += "; if it only names the rows, give --pair position"
            raise Refusal(group.file, f"{problem}; {remedy}")

    def store_numbers(self, batch: Any, group: RowGroup, row: int) -> None:
        """Writing to the memory is quicker than mapping it, which faults on each page."""
        for matrix, columns in self.matrices:
            if not (own := wanted_rows(matrix, group.row_in_all + row, len(batch))):
                continue
            rows, first = np.empty((len(batch), matrix["width"]), matrix["type"]), 0
            for column in columns:
                values = column_of(batch, column["name"])
                out = rows[:, first : first + column["width"]]
                copy_numbers(values, column, out, group.file, group.row_in_file + row)
                first += column["width"]
            rows, before = rows[own], group.row_in_all + row + own.start - matrix["first"]
            offset = matrix["offset"] + before * rows[:1].nbytes
            if os.pwrite(self.memory, rows.data, offset) < rows.nbytes:
                raise MemoryError

    def decode(self, group: RowGroup) -> list[bytearray]:
        self.check_schema(group)
        texts, done = [bytearray() for _ in self.texts], 0
        names = []
        for order, columns in [(text, [text]) for text in self.texts] + self.matrices:
            if -group.rows < group.row_in_all - order["first"] < order["rows"]:
                names += [column["name"] for column in columns]
        if not names:  # Other ranks read these rows.
            return texts
        with blaming(group.file):
            for batch in group.batches(list(dict.fromkeys(names)), self.batch_rows):
                if done + len(batch) > group.rows:
                    raise OSError("it has more rows than it claims")
                self.store_numbers(batch, group, done)
                for column, text in zip(self.texts, texts, strict=True):
                    if own := wanted_rows(column, group.row_in_all + done, len(batch)):
                        text += (more := as_text(column_of(batch, column["name"])[own]))
                        self.room_for_text -= len(more)
                if self.room_for_text < 0:
                    raise Refusal(group.file, "its text expands beyond the limit; shorten it")
                done += len(batch)
            if done < group.rows:
                raise OSError("it has fewer rows than it claims")
        return texts


def serve(channel: Any, memory: int, paths: list[bytes]) -> Json:
    groups = [g for file, path in enumerate(paths) for g in row_groups_of(file, path) if g.rows > 0]
    if not groups:
        raise Refusal(0, "has no rows; check the step that wrote it")
    rows = 0
    for group in groups:
        group.row_in_all, rows = rows, rows + group.rows
    with blaming(groups[0].file):
        columns = describe(groups)
    description = {"rows": rows, "sampled": min(SAMPLE_ROWS, rows), "columns": columns}
    print(json.dumps(description | {"numbered": UNNAMED in groups[0].schema.names}), file=channel)
    channel.flush()
    decoder = Decoder(json.loads(channel.readline()), columns, memory)
    with ThreadPoolExecutor(min(pa.cpu_count(), MOST_THREADS)) as pool:
        decoded = list(pool.map(decoder.decode, groups))
    with open(memory, "ab", closefd=False) as file:
        file.writelines(part for text in zip(*decoded, strict=True) for part in text)
    return {}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with socket.socket(fileno=int(sys.argv[1])).makefile("rw", encoding="utf-8") as channel:
        try:
            answer = serve(channel, int(sys.argv[2]), list(map(os.fsencode, sys.argv[3:])))
        except Refusal as refusal:
            answer = {"file": refusal.args[0], "error": refusal.args[1]}
        except (MemoryError, OSError, RuntimeError) as error:
            answer = {"file": 0, "error": f"there is no room to read it ({error}); see ulimit -a"}
        print(json.dumps(answer), file=channel)


main()
