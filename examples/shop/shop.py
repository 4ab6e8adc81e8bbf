"""A very small shop. Prices are in cents."""

import random

PRICES = {"tea": 450, "mug": 900, "kettle": 3200, "spoon": 0}
FREE_SHIPPING_FROM = 3000
SHIPPING = 490


def subtotal(basket):
    return sum(PRICES[item] * count for item, count in basket.items())


def total(basket):
    goods = subtotal(basket)
    return goods if goods >= FREE_SHIPPING_FROM else goods + SHIPPING


def deal_of_the_day():
    """A product, and its price at a fifth off."""
    item = random.choice(list(PRICES))
    return item, PRICES[item] * 4 // 5
