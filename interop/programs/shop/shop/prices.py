PRICES = {"teapot": 30, "cup": 6, "saucer": 4}


def price_of(item):
    return PRICES[item]
