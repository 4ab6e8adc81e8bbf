import prices


def test_total():
    assert prices.total([250, 199]) == 449


def test_discount():
    assert prices.discounted(1000, percent=15) == 850


def test_label():
    assert prices.label(1205) == "12.05"
