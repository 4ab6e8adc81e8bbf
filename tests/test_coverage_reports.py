import pytest

from greenproof.model.errors import GreenproofError
from greenproof.toolchains.coverage_reports import read_coverage_report

FILES = {"app/src/shop.go", "app/shop.go", "lib/src/shop.go"}
REPORTS = {
    "lcov": "TN:\nSF:/elsewhere/app/src/shop.go\nDA:1,2\nDA:2,0\nend_of_record\n"
    "SF:shop.go\nDA:2,9\nend_of_record\n",
    "go": "mode: set\nexample.com/m/src/shop.go:1.1,1.9 1 1\n"
    "example.com/m/src/shop.go:2.1,2.9 1 0\n",
    "cobertura": '<?xml version="1.0"?>\n<coverage><sources><source>/w/app/src</source></sources>'
    '<class filename="shop.go"><lines><line number="1" hits="1"/><line number="2" hits="0"/>'
    "</lines></class></coverage>\n",
}


def read(tmp_path, text):
    (tmp_path / "report").write_bytes(text.encode())
    return read_coverage_report(tmp_path / "report", {"app/src/shop.go"}, FILES, "app")


@pytest.mark.parametrize("text", REPORTS.values(), ids=REPORTS)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")])
def test_each_format_gives_the_lines_of_the_right_file(tmp_path, text, saved):
    assert read(tmp_path, saved(text)) == {"app/src/shop.go": {1: True, 2: False}}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        "SF:a\nDA:one,two\n",
        "mode: set\nnonsense\n",
        '<!DOCTYPE c [<!ENTITY a "b">]><coverage>&a;</coverage>',
        '<coverage><class><line number="1"/></class></coverage>',
    ],
)
def test_a_bad_report_is_named_with_the_fix(tmp_path, text):
    with pytest.raises(GreenproofError, match=r"The coverage report report .* --coverage-file"):
        read(tmp_path, text)
