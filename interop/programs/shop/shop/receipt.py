from shop.shipping import postage


def receipt(cart):
    return f"Goods {cart.total()}, postage {postage(cart.total())}"
