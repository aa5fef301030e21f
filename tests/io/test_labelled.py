import numpy as np
import pytest

from gpuransac.io import ReadError, read_labelled

HEADER = "% a note\n@relation r\n@attribute 'the size' real\n@attribute kind { a , 'b c' }\n"
ARFF = HEADER + "@attribute class {yes,None}\n@data\n1.5, a ,yes\n?,'b c',None\n3,?,yes\n4,a,?\n"
SAVED_AS = {
    "t.ARFF": ARFF,
    "windows.arff": "\ufeff" + ARFF.replace("\n", " \r\n"),
    "spaced.arff": ARFF.partition("1.5")[0] + '1.5\ta yes {3}\n? "b c" None\n3 ? yes\n4 a ?\n@end',
    "sparse.arff": ARFF.partition("1.5")[0]
    + "{0 1.5}\n{0 ?,1 'b c',2 None}, {2}\n{0 3, 1 ?}\n{0 4,2 ?}",
    "t.csv": "the size,kind,class\n1.5,a,yes\n?,b c,None\n3,,yes\n4,a,\n",
    "european.csv": "Faults\n\nthe size;kind;class\n1,5; a ;yes\nnull;b c;None\n3;NA;yes\n4;a;?\n",
}


def read(folder, name, text, target=None):
    (folder / name).write_bytes(text.encode(errors="surrogateescape"))
    return read_labelled(folder / name, target)


@pytest.mark.parametrize("name", SAVED_AS)
def test_categories_and_missing_values(tmp_path, name):
    features, labels, target, unlabelled = read(tmp_path, name, SAVED_AS[name])
    np.testing.assert_array_equal(features["the size"], [1.5, np.nan, 3])
    assert features["kind"].fillna("-").tolist() == ["a", "b c", "-"]
    assert (labels.tolist(), target, unlabelled) == (["yes", "None", "yes"], "class", 1)


@pytest.mark.parametrize(("header", "names"), [("age,site,class\n", ["age", "site"]), ("", [0, 1])])
def test_a_table_of_text_alone(tmp_path, header, names):
    body = "10 to 19,left,no\n20 to 29,right,yes\n10 to 19,right,no\n"
    features, labels, *_ = read(tmp_path, "t.csv", header + body)
    assert features.columns.tolist() == names
    assert labels.tolist() == ["no", "yes", "no"]


def test_a_hash_in_a_category_starts_no_comment(tmp_path):
    text = '# paint\nc,x,class\n#ff0000,1,Line 1 #1\nblue,2,"Line 1 #2"\nred,3,ok\n'
    features, labels, *_ = read(tmp_path, "t.csv", text)
    assert features["c"].tolist() == ["#ff0000", "blue", "red"]
    assert labels.tolist() == ["Line 1 #1", "Line 1 #2", "ok"]


@pytest.mark.parametrize(
    ("header", "rows"), [("450,550,label", "3,1,a\n1,2,b\n"), ("x,y,class", "u,y,a\nv,n,b\n")]
)
def test_a_header_that_resembles_data(tmp_path, header, rows):
    features, labels, target, _ = read(tmp_path, "t.csv", f"{header}\n{rows * 10}")
    assert ([*features.columns, target], set(labels)) == (header.split(","), {"a", "b"})


def test_declared_categories_stay_apart(tmp_path):
    header = "@attribute a {None,Mild}\n@attribute b {1,01}\n@attribute c {'5%','it\\'s'}\n@data\n"
    features, labels, *_ = read(tmp_path, "t.arff", header + "None,1,'5%' % note\nMild,01,'it\\'s'")
    assert features.to_numpy().tolist() == [["None", "1"], ["Mild", "01"]]
    assert labels.tolist() == ["5%", "it's"]


def test_strings_dates_and_ranges_in_arff(tmp_path):
    header = "@ATTRIBUTE n INTEGER [0,9]\n@attribute day date 'yyyy-MM-dd'\n@attribute c string\n"
    rows = "1,2020-01-31,'?'\n2,'2020-02-01','a,\\t{b}'\n{1 2020-02-02, 2 c}\n4,?,?"
    features, labels, *_ = read(tmp_path, "t.arff", f"{header}@DATA\n{rows}")
    assert features["n"].tolist() == [1, 2, 0]
    assert features["day"].tolist() == ["2020-01-31", "2020-02-01", "2020-02-02"]
    assert labels.tolist() == ["?", "a,\t{b}", "c"]


def test_codes_flags_and_mixed_categories(tmp_path):
    text = "class,doors,new\n1,2,True\n0,3,False\n1,more,\n"
    features, labels, *_ = read(tmp_path, "t.csv", text, "class")
    assert features["doors"].tolist() == ["2", "3", "more"]
    np.testing.assert_array_equal(features["new"], [1, 0, np.nan])
    np.testing.assert_array_equal(labels, [1, 0, 1], strict=True)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "a,b\nx,1.5\ny,2\n", "1.5, which is not a class"),
        ("t.csv", "a,a,b\n1,2,x\n", "several columns are named 'a'"),
        ("t.csv", "a\n1\n2\n", "at least one of features"),
        (
            "t.csv",
            "a,b\n" + "".join(f"{n},x\n" for n in range(30)) + "4o,y\n",
            "'4o' in data row 31",
        ),
        ("t.csv", "a,b\n1,rouill\udce9\n2,x\n", "not UTF-8"),
        ("t.csv", "a,b,label\n1,2,\n3,4,\n", "label: it is empty"),
        ("t.csv", "a,b\n1,x\ninf,y\n", "inf in data row 2"),
        ("t.arff", HEADER + "@data\n1,A\n", "'A' is not one of its declared"),
        ("t.arff", "", "no @data"),
        ("t.arff", HEADER + "@data\n1\n2\n", "line 6 has 1 cells"),
        ("t.arff", HEADER + "@data\n1,a\n2,5,'b c'\n", "line 7 has 3 cells"),
        ("t.arff", HEADER + "@data\n{0 1, 2 a}\n", "not a sparse row of 2"),
        ("t.arff", HEADER + "@data\n{0 1, 1\n", "not a sparse row of 2"),
        ("t.arff", HEADER + "@data\n1o,a\n", "the size: .*'1o'"),
        ("t.arff", HEADER + "@attribute s relational\n@data\n1,a,b\n", "line 5: an attr"),
    ],
)
def test_what_cannot_be_learnt_from_is_refused(tmp_path, name, text, cause):
    with pytest.raises(ReadError, match=cause):
        read(tmp_path, name, text)
