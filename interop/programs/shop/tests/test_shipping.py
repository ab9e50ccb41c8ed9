from shop.shipping import postage


def test_small_orders_pay_postage():
    assert postage(20) == 5


def test_large_orders_ship_free():
    assert postage(60) == 0
