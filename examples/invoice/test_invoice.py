from invoice import total


def test_total():
    assert total(450, 2) == 900
