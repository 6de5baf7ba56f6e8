import io
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from sgpo.errors import InputError

HEADER = ["input", "target"]
ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


def sheet_of(*rows, merges=()):
    sheet = openpyxl.Workbook().active
    for row in rows:
        sheet.append(row)
    for cells in merges:
        sheet.merge_cells(cells)
    return sheet


def saved(sheet, edits=None):
    """The workbook's bytes, with edits to its XML that stand for what other programs write."""
    written, edited = io.BytesIO(), io.BytesIO()
    sheet.parent.save(written)
    with zipfile.ZipFile(written) as source, zipfile.ZipFile(edited, "w") as copy:
        for name in source.namelist():
            xml = source.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            for old, new in (edits or {}).items():
                xml = xml.replace(old, new)
            copy.writestr(name, xml)
    return edited.getvalue()


def pairs(tasks):
    return [(task.input, task.target) for task in tasks]


@pytest.mark.parametrize(
    ("value", "code", "shown"),
    [
        (0.15, "0%", "15%"),
        (0.1234, "0.0%", "12.3%"),
        (19.9, '"$"#,##0.00', "$19.90"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (-1234.5, ACCOUNTING, "$(1,234.50)"),
        (1234567, "#,##0", "1,234,567"),
        (7, "000", "007"),
        (2.5, "0", "3"),
        (12, '0 "kg"', "12 kg"),
        (1.5, "# ?/?", "1 1/2"),
        (12345.678, "0.00E+00", "1.23E+04"),
        (3.0, "General", "3"),
        (0.1 + 0.2, "General", "0.3"),
        (123456789012345, "General", "123456789012345"),
        (True, "General", "TRUE"),
        ("text", ACCOUNTING, "text"),
        (date(2024, 2, 1), "yyyy-mm-dd", "2024-02-01"),
        (date(2024, 2, 1), "dd.mm.yyyy", "01.02.2024"),
        (date(2024, 2, 1), "[$-407]dd\\.mm\\.yy", "01.02.24"),
        (date(2024, 2, 1), "[$-409]mmm d, yyyy;@", "Feb 1, 2024"),
        (date(2024, 2, 1), "mm-dd-yy", "2024-02-01"),  # each region's own short date
        (date(2024, 2, 1), "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2024-02-01"),
        (datetime(2024, 2, 1, 9, 30), "d-mmm-yy", "1-Feb-24"),
        (time(14, 30), "h:mm AM/PM", "2:30 PM"),
        (timedelta(hours=36), "[h]:mm", "36:00"),
    ],
)
def test_a_cell_reads_as_it_is_shown(read, value, code, shown):
    sheet = sheet_of(HEADER, ["q", value])
    sheet["B2"].number_format = code
    assert pairs(read("t.xlsx", saved(sheet))) == [("q", shown)]


def test_a_date_in_another_language_is_refused(read):
    sheet = sheet_of(HEADER, ["q", date(2024, 2, 1)])
    sheet["B2"].number_format = "[$-407]d. mmmm yyyy"
    with pytest.raises(InputError, match="cell B2 shows its date in a language"):
        read("t.xlsx", saved(sheet))


def test_a_merged_cell_belongs_to_each_of_its_rows(read):
    rows = [["Cases"], [*HEADER, "group"], ["a", "x", "g"], ["b"], ["c", "y"], ["d", "z", "h"]]
    tasks = read("t.xlsx", saved(sheet_of(*rows, merges=["A1:C1", "B3:B4", "C3:C5"])))
    assert [(t.input, t.target, t.group) for t in tasks] == [
        ("a", "x", "g"), ("b", "x", "g"), ("c", "y", "g"), ("d", "z", "h"),
    ]  # fmt: skip


def test_a_task_that_is_two_rows_tall_or_two_columns_wide_is_one_task(read):
    rows = [["input", None, "target"], [], ["a", None, "x"], []]
    sheet = sheet_of(*rows, merges=["A1:B2", "C1:C2", "A3:B4", "C3:C4"])
    assert pairs(read("t.xlsx", saved(sheet))) == [("a", "x")]


def test_a_heading_merged_across_the_table_is_no_task(read):
    sheet = sheet_of(HEADER, ["a", "x"], ["Billing"], ["b", "y"], merges=["A3:B3"])
    with pytest.raises(InputError, match="row 3: the cells A3:B3 are merged across columns"):
        read("t.xlsx", saved(sheet))


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_its_name(read, state):
    visible = sheet_of(["Frage", "label"], ["new", "x"])
    old = visible.parent.create_sheet("old", 0)
    old.append(HEADER)
    old.append(["old", "y"])
    old.sheet_state, visible.parent.active = state, 1
    assert pairs(read("t.xlsx", saved(visible))) == [("new", "x")]
    assert pairs(read("t.xlsx", saved(visible), sheet="old")) == [("old", "y")]
    with pytest.raises(InputError, match=r"sheets old \(hidden\), Sheet. Name one"):
        read("t.xlsx", saved(visible), sheet="other")


def test_a_hidden_row_is_refused_unless_it_is_empty(read):
    sheet = sheet_of(HEADER, ["a", "x"], [], ["b", "y"])
    sheet.row_dimensions[3].hidden = True
    assert len(read("t.xlsx", saved(sheet))) == 2
    sheet.row_dimensions[4].hidden = True
    with pytest.raises(InputError, match="row 4: this row is hidden"):
        read("t.xlsx", saved(sheet))


def test_a_hidden_column_counts_only_if_it_is_named_or_has_a_meaning(read):
    sheet = sheet_of(["input", "expected", "target", "group", "x"], ["a", "new", "old", "g", "=1"])
    sheet.column_dimensions.group("C", "E", hidden=True)
    (task,) = read("t.xlsx", saved(sheet))
    assert (task.target, task.metadata) == ("new", {"group": "g"})
    assert read("t.xlsx", saved(sheet), target="target")[0].target == "old"


@pytest.mark.parametrize("column", ["A", "B", "C"])
def test_an_error_value_is_refused_in_a_column_that_is_used(read, column):
    sheet = sheet_of([*HEADER, "group", "note"], ["a", "x", "g", "#REF!"])
    assert read("t.xlsx", saved(sheet))[0].metadata["note"] == "#REF!"
    sheet[f"{column}2"] = "#N/A"
    with pytest.raises(InputError, match=f"cell {column}2 holds the error #N/A"):
        read("t.xlsx", saved(sheet))


@pytest.mark.parametrize("stored", ["<v></v>", "<v>0</v>"])  # by openpyxl, and by XlsxWriter
def test_a_formula_that_was_never_calculated_is_refused(read, stored):
    sheet = sheet_of(HEADER, ["a", "x"], ["=A2", "=B2"])
    with pytest.raises(InputError, match="cell A3: the formula has no stored result"):
        read("t.xlsx", saved(sheet, {"<v></v>": stored}))


def test_a_formula_reads_as_its_stored_result_even_if_that_is_zero_or_empty(read):
    sheet = sheet_of(HEADER, ["a", "=1-1"], ['=""'])
    edits = {"1-1</f><v>": "1-1</f><v>0", 'r="A3"': 'r="A3" t="str"', 'fullCalcOnLoad="1"': ""}
    assert pairs(read("t.xlsx", saved(sheet, edits))) == [("a", "0")]
