from shop.prices import price_of


class Cart:
    def __init__(self):
        self.items = []

    def add(self, item, quantity=1):
        if quantity < 1:
            raise ValueError(f"cannot add {quantity} of {item} to {self!r}")
        self.items.append((item, quantity))

    def total(self):
        return sum(price_of(item) for item, quantity in self.items)
