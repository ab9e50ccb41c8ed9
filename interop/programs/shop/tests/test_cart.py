from shop.cart import Cart


def test_an_empty_cart_is_free():
    assert Cart().total() == 0


def test_total_counts_quantities():
    cart = Cart()
    cart.add("cup", 4)
    assert cart.total() == 24
