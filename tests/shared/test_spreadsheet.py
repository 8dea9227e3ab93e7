import pytest
from hypothesis import given
from hypothesis import strategies as st

from crimpwatch_shared.spreadsheet import cell_text, text_cell


@pytest.mark.parametrize("text", ["=1+1", "+49", "-x", "@SUM(A1)", " =1", "\t=1", "\r=1"])
def test_a_formula_is_put_behind_a_quote(text):
    assert text_cell(text) == "'" + text


@pytest.mark.parametrize("text", ["", "ok", "a=b", "'tis", '<b>"x"</b>'])
def test_plain_text_is_left_alone(text):
    assert text_cell(text) == text


@given(st.text("'=-@ \ta"))
def test_any_text_comes_back(text):
    assert cell_text(text_cell(text)) == text
