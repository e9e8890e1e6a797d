import pytest

import foldwise as fw
from foldwise.typed import parse_grid, parse_values, scheme_from


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("5, 10,20,", [5, 10, 20]),
        ("50:100:25", [50, 75, 100]),
        ("50:110:25", [50, 75, 100]),
        ("1:3", [1, 2, 3]),
        ("3:1:-1", [3, 2, 1]),
        ("0.1:0.3:0.1", [0.1, 0.2, 0.3]),
        ("1,5:7", [1, 5, 6, 7]),
        ("True,false,None,ema,nan", [True, False, None, "ema", "nan"]),
    ],
)
def test_values_keep_their_types(text, values):
    assert repr(parse_values(text)) == repr(values)


@pytest.mark.parametrize("text", ["", "5:1", "5:4.5", "1:5:0", "a:b", "1:2:3:4", "1:inf", "1:1e9"])
def test_a_bad_range_is_refused(text):
    with pytest.raises(fw.InputError):
        parse_values(text)


@pytest.mark.parametrize("items", [["a=1", "a=2"], ["a=1,b=2"], ["=1"], ["a="]])
def test_a_grid_names_each_parameter_once(items):
    with pytest.raises(fw.InputError):
        parse_grid(items)


def test_a_scheme_takes_typed_options():
    options = {"groups": "8", "embargo": "1w", "train": ""}
    assert scheme_from("cpcv", options) == fw.CPCV(groups=8, embargo="1w")
