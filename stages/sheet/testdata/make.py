"""Writes this folder's files. It needs openpyxl, pyarrow and LibreOffice."""
import datetime as dt, decimal, shutil, subprocess, tempfile
import numpy as np, openpyxl, pyarrow as pa, pyarrow.parquet as pq

book = openpyxl.Workbook()
book.active.title = "About"
book.active["A1"] = "Made-up plants"
sheet = book.create_sheet("Plants")
sheet["B1"] = "Plants, by size"
sheet.merge_cells("B1:H1")
rows = [
    ["site", "day", "share", "twice", "ratio", "alive", "at"],
    ["A & B", dt.date(2024, 2, 29), 0.125, "=2*D4", "=1/D4", True, dt.time(8, 30)],
    [None, dt.datetime(2024, 3, 1, 12, 0, 1), 0, "=2*D5", "=1/D5", False, dt.time(23, 59, 59)],
    ["Süd", dt.date(1999, 12, 31), 0.5, "=2*D6", "=1/D6", True, None],
    ["Total", None, "=SUM(D4:D6)", "=SUM(E4:E6)"],
]
for r, row in enumerate(rows, 3):
    for c, value in enumerate(row, 2):
        sheet.cell(r, c, value)
    sheet.cell(r, 4).number_format = "0.0%"
sheet.merge_cells("B4:B5")
sheet["B9"] = "Source: the garden"
book.save("openpyxl.xlsx")
with tempfile.TemporaryDirectory() as folder:
    subprocess.run(["soffice", "--headless", "--convert-to", "xlsx", "--outdir", folder, "openpyxl.xlsx"], check=True)
    shutil.copy(folder + "/openpyxl.xlsx", "libreoffice.xlsx")

moments = [dt.datetime(2024, 2, 29, 12, 0, 1), None, dt.datetime(1969, 12, 31)]
amounts = [decimal.Decimal("-1.25"), None, decimal.Decimal("300.10")]
table = pa.table({
    "double": [1.5, None, -2.0], "float": pa.array([0.25, None, 3], pa.float32()),
    "half": pa.array(np.array([0.5, np.nan, -6], np.float16)), "int8": pa.array([-1, None, 7], pa.int8()),
    "uint32": pa.array([2**32 - 1, None, 0], pa.uint32()), "int64": [None, 2**40, 2**40],
    "decimal": pa.array(amounts, pa.decimal128(20, 2)), "bool": [True, None, False],
    "text": ["é", None, "b"], "dictionary": pa.array(["u", None, "u"]).dictionary_encode(), "digits": ["12%", None, "5%"],
    "date": pa.array([dt.date(2024, 2, 29), None, dt.date(1969, 12, 31)]), "stamp": pa.array(moments, pa.timestamp("ms")),
    "time": pa.array([dt.time(8, 30), None, dt.time(0, 0)]), "null": pa.nulls(3), "list": [[1], [], [2, 3]], "last": [1, 2, 3],
})
plain = dict(row_group_size=2, store_schema=False, write_statistics=False)
codecs = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]
pq.write_table(table, "codecs.parquet", compression={name: codecs[i % 6] for i, name in enumerate(table.column_names)}, **plain)
pq.write_table(table, "spark.parquet", use_deprecated_int96_timestamps=True, use_dictionary=False, data_page_version="2.0", **plain)
