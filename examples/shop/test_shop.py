import shop


def test_subtotal_adds_up_the_basket():
    assert shop.subtotal({"tea": 2, "mug": 1}) == 1800


def test_a_small_order_pays_for_shipping():
    assert shop.total({"tea": 1}) == 450 + shop.SHIPPING


def test_a_large_order_ships_free():
    assert shop.total({"kettle": 1}) == 3200


def test_the_deal_of_the_day_saves_money():
    # Flaky: one time in four the deal is the spoon, which is free already.
    item, price = shop.deal_of_the_day()
    assert price < shop.PRICES[item], f"no saving on the {item}"
