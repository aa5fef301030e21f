import numpy as np
import pytest

from gpuransac.io import ReadError, read, tables

CLEAN = [[1, 2.5], [-3.25, 4e-3], [5400000.125, 6]]
SAVED_AS = {
    "commas": "x,y\n1,2.5\n-3.25,4e-3\n5400000.125,6\n",
    "no header": "1,2.5\n-3.25,0.004\n5400000.125,6",
    "spaces": "  1   2.5\n-3.25\t0.004 \n5400000.125 6\n",
    "tabs": "east\tnorth (m)\n1\t2.5\n-3.25\t0.004\n5400000.125\t6\n",
    "padded": "x , y\n1 , 2.5\n-3.25 , 0.004\n5400000.125 , 6\n",
    "decimal commas": "x;y\n1;2,5\n-3,25;0,004\n5400000,125;6\n",
    "decimal commas and spaces": "1 2,5\n-3,25 0,004\n5400000,125 6\n",
    "quoted": '"x","y"\n"1","2,5"\n"-3,25","0,004"\n"5400000,125","6"\n',
    "windows": "\ufeffx,y\r\n1,2.5\r\n-3.25,0.004\r\n5400000.125,6\r\n\r\n",
    "comments": "# by a scanner\n# x y\n1 2.5 # first\n\n-3.25 0.004\n  # aside\n5400000.125 6\n",
    "title": "Survey of 3 May, 2026\n\nx,y\n1,2.5\n-3.25,0.004\n5400000.125,6\n",
    "blank rows": "x,y\n1,2.5\n,\n\n-3.25,0.004\n5400000.125,6\n,",
    "padded title": "Survey,\n,\nx,y\n1,2.5\n-3.25,0.004\n5400000.125,6\n",
    "trailing separators": "x,y\n1,2.5,\n-3.25,0.004,\n5400000.125,6,\n",
    "comment below the header": "y,x\n# east, north\n2.5,1\n0.004,-3.25\n6,5400000.125\n",
    "units": "id,x,y\n-,m,m\n1,1,2.5\n2,\u22123.25,0.004\n3,5400000.125,6\n",
    "inch marks": 'x y pipe\n1 2.5 5"\n-3.25 0.004 b\n5400000.125 6 6"\n',
    "note of two lines": 'x,y,note\n1,2.5,"a\nb"\n-3.25,0.004,\n5400000.125,6,c\n',
    "unnamed pandas": ",0,1\n0,1,2.5\n1,-3.25,0.004\n2,5400000.125,6\n",
    "R without quotes": "a b\n1 1 2.5\n2 -3.25 0.004\n3 5400000.125 6\n",
    "pandas index": ",a,b\n0,1,2.5\n1,-3.25,0.004\n2,5400000.125,6\n",
    "R": '"a" "b"\n"1" 1 2.5\n"2" -3.25 0.004\n"3" 5400000.125 6\n',
    "labels": 'name,a,b\n"pole, north",1,2.5\nmast #2,-3.25,0.004\nP3,5400000.125,6\n',
    "named among others": "id,Y,X\n7,2.5,1\n8,0.004,-3.25\n9,6,5400000.125\n",
}


@pytest.fixture(params=["small", "as if large"])
def saved(tmp_path, request, monkeypatch):
    if request.param != "small":
        monkeypatch.setattr(tables, "_BYTES_WORTH_PANDAS", 0)

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_tables_as_people_save_them(saved, text):
    assert read(saved(text)).values.tolist() == CLEAN


def test_every_digit_is_kept(saved):
    numbers = np.random.default_rng(0).normal(size=(300, 2)) * [1e7, 1e-7]
    text = "1,2\n" * 50_000 + "\n".join(f"{x!r},{y!r}" for x, y in numbers.tolist())
    np.testing.assert_array_equal(read(saved(text)).values[50_000:], numbers)


@pytest.mark.parametrize("gap", [",", " "])
@pytest.mark.parametrize("last", ["7,8", "7,8,9,10", "7,8,9o", "7,8,True"])
def test_a_fault_far_down_is_found(saved, gap, last):
    with pytest.raises(ReadError, match="2001"):
        read(saved(("1,2,3\n" * 2000 + last).replace(",", gap)))


def test_empty_cells_keep_their_rows(saved):
    values = read(saved("x,y\n,2\n3,NA\n#N/A,6\n7,inf\n8,9\n")).values
    np.testing.assert_array_equal(
        values, [[np.nan, 2], [3, np.nan], [np.nan, 6], [7, np.inf], [8, 9]]
    )


def test_numbered_columns_are_a_header_only_above_floats(saved):
    assert len(read(saved("0,1\n" + "2.0,3.5\n" * 9)).values) == 9
    assert len(read(saved("0,1\n" + "2,3.5\n" * 9)).values) == 10


def test_a_first_row_of_nan_is_no_header(saved):
    np.testing.assert_array_equal(read(saved("nan nan\n1 2\n")).values, [[np.nan] * 2, [1, 2]])


def test_a_header_in_another_encoding_does_no_harm(saved):
    assert read(saved("µm,°C\n1,2\n".encode("cp1252"))).values.tolist() == [[1, 2]]


def test_columns_by_name_or_number(saved):
    data = read(saved("a,b,c\n1,2,3\n"), ["C", 1, "2"])
    assert (data.values.tolist(), data.names) == ([[3, 1, 2]], ["c", "a", "b"])


def test_an_xyz_file_starts_with_its_coordinates(saved):
    assert read(saved("1 2 3 255 0 0\n", "scan.XYZ")).values.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("content", "keywords", "cause"),
    [
        ("", {}, "no rows of data"),
        ("x,y\n", {}, "no rows of data"),
        ("x,y\n1,2\n".encode("utf-16"), {}, "UTF-8"),
        ("x,y\n1,2\n3,4o\n5,6\n", {}, "'4o' .* is not a number"),
        ("1,2o\n3,4\n5,6\n", {}, "'2o' .* is not a number"),
        ("1o,2\n3,4\n5,6\n", {}, "'1o' .* is not a number"),
        ("x,y\n1,2\n3,4,5\n6,7\n", {}, "line 3"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", {}, "line 4 has 2 cells"),
        ("x,y\n1,2\n#DIV/0!,4\n5,6\n", {}, "'#DIV/0!' .* is not a number"),
        ("x,y,z\n1,2\n3,4\n", {}, "line 1 has 3 cells"),
        ("x,y\n1,2,9\n3,4,9\n", {}, "line 1 has 2 cells"),
        ("a,b,c\n<1,1,2\n<1,2,4\n3,3,6\n", {}, "'<1' .* is not a number"),
        ("id,x,y\n1,ERR,\n2,3,4\n3,5,6\n", {}, "'ERR' .* is not a number"),
        ('x,y,note\n1,2,"a\n3,4,b\n5,6,"c\n7,8,d\n', {}, "quote in data row 1"),
        ("1 2 3\n4 5\n6 7 8\n", {}, "line 2"),
        ("x\ty\n1,250\t2\n3,500\t4\n", {}, "decimals or thousands"),
        ("a,b,c,d\n1,2,3,4\n", {"count": 3}, "takes 3 columns.*a, b, c, d"),
        ("a,b\n1,2\n", {"columns": ["z"]}, "no column 'z'"),
        ("a,a\n1,2\n", {"columns": ["a"]}, "several columns"),
        ("a,b,c\nP,1,2\n", {"columns": ["a", "b"]}, "no numbers"),
    ],
)
def test_what_is_unreadable_or_in_doubt_is_refused(saved, content, keywords, cause):
    with pytest.raises(ReadError, match=cause):
        read(saved(content), **keywords)


def test_columns_may_be_written_as_for_the_command(tmp_path):
    (tmp_path / "table.csv").write_text("a,east,north\n1,2,3\n4,5,6\n")
    assert read(tmp_path / "table.csv", "north,east").values.tolist() == [[3, 2], [6, 5]]
